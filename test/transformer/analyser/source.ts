import { analyse } from "../../../dist/transformer/analyser";
import { project } from "../hosts/project";

/**
 * Analyses one class that has each of `members`, where `$` stands for the member's name. It gives a function that
 * finds a member's signature, or else its compile error.
 */
export function analyseMembers(
  members: string[],
  declarations = "",
  files: Record<string, string | object> = {},
) {
  const source = [
    'import { llm, tool, type ToolContext } from "llmethod";',
    declarations,
    "class Cases {",
    ...members.map((member, index) => member.replace("$(", `member${index}(`)),
    "}",
  ];
  const tsconfig = { compilerOptions: { lib: ["es2022"] } };
  const { at } = project({ "tsconfig.json": tsconfig, "cases.ts": source.join("\n\n"), ...files });
  const { methods, problems } = analyse(at("cases.ts"));
  return (member: string) => {
    const name = `member${members.indexOf(member)}`;
    const problem = problems.find(({ message }) => message.startsWith(`Cases.${name}:`));
    return problem?.message ?? methods.find((method) => method.name === name)?.signature;
  };
}
