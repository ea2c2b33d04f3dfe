import { compiled } from "../lib/decorators/compiled";
import { systemPrompt, toolDescription } from "../lib/decorators/prompt";
import { referringParameters, referringResult } from "../lib/references/kinds";
import type { Schema } from "../lib/schema/types";
import { analyse, type AnalysedMethod } from "../transformer/analyser";
import { CompileError } from "../transformer/compile/compile-error";
import { existingFile } from "./load";
import { tsconfigAt } from "./tsconfig";

/** One method as a model sees it, in each of its roles. A null `result` is plain text. */
interface Seen {
  method: string;
  line: number;
  tool?: { name: string; description: string; parameters: Schema };
  llm?: { system: string; result: Schema | null };
  human?: { question: string; answer: Schema };
  /** The options that are left out, since only running the file would give their values. */
  computed?: string[];
}

function seen({ name, line, decorators, signature, literals, computed }: AnalysedMethod): Seen {
  const { refers } = signature;
  const method: Seen = { method: `${signature.className}.${name}`, line };
  if (decorators.includes("tool")) {
    method.tool = {
      name: literals.name ?? name,
      description: literals.description ?? toolDescription(signature),
      parameters: compiled(refers?.parameters ? referringParameters(signature).signature : signature)
        .toolArguments.schema,
    };
  }
  if (decorators.includes("llm")) {
    const system = [systemPrompt(name, signature), literals.system].filter(Boolean).join("\n\n");
    const { reply } = compiled(refers?.result ? referringResult(signature).signature : signature);
    method.llm = { system, result: reply.schema ?? null };
  }
  if (decorators.includes("human")) {
    method.human = { question: signature.doc ?? name, answer: compiled(signature).reply.value.schema };
  }
  return computed.length > 0 ? { ...method, computed } : method;
}

function asText({ method, line, computed, ...roles }: Seen, file: string): string[] {
  const note = computed
    ? [`  not shown, since only running the file would tell: ${computed.join(", ")}`]
    : [];
  return Object.entries(roles).map(([decorator, parts]) => {
    const lines = Object.entries(parts).map(([label, part]: [string, unknown]) => {
      const text =
        part && typeof part === "object" ? JSON.stringify(part, null, 2) : String(part ?? "plain text");
      return `  ${label}:${text.includes("\n") ? `\n${text.replace(/^(?=.)/gm, "    ")}` : ` ${text}`}`;
    });
    return [`@${decorator} ${method} (${file}:${line})`, ...lines, ...note].join("\n");
  });
}

export function schema(file: string, options: { project?: string; json?: boolean }): void {
  const tsconfig = options.project === undefined ? undefined : tsconfigAt(options.project);
  const { methods, problems } = analyse(existingFile(file), { tsconfig });
  if (problems.length > 0) throw new CompileError(problems);
  if (methods.length === 0) throw new Error(`${file} has no @tool, @llm or @human method.`);
  const all = methods.map(seen);
  console.log(
    options.json ? JSON.stringify(all, null, 2) : all.flatMap((each) => asText(each, file)).join("\n\n"),
  );
}
