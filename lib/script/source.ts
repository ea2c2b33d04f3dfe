import { statSync } from "node:fs";
import { dirname, extname, join, relative } from "node:path";
import type { ScriptTool } from "./directives";
import { applyMetadata } from "./metadata";
import { readBlocks, readSource } from "./parse";
import { newUnit, unitError, type Body, type ScriptSource, type Unit } from "./program";

/** A folder stands for its `agent.gpt`, else its `tool.gpt`. */
export function fileAt(path: string): string | undefined {
  const candidates = statSync(path, { throwIfNoEntry: false })?.isDirectory()
    ? [join(path, "agent.gpt"), join(path, "tool.gpt")]
    : [path];
  return candidates.find((file) => statSync(file, { throwIfNoEntry: false })?.isFile());
}

/** The tools of a file. One that is only referred to, and is no script, makes a tool that returns its text. */
export function unitsInFile(file: string, remote: ScriptSource["remote"], isEntry: boolean): Unit[] {
  const label = remote ? `github.com/${remote.repository}/${relative(remote.root, file)}` : file;
  const source = { label, folder: dirname(file), remote };
  const text = readSource(file);
  if (/^(\.gpt)?$/i.test(extname(file))) return unitsInText(text, source);
  if (/^(openapi|swagger):|"(openapi|swagger)"\s*:\s*"\d/m.test(text))
    throw new Error(
      "OpenAPI is not supported. Wrap the operations with defineTool, and pass them as `tools`",
    );
  if (isEntry) return unitsInText(text, source);
  return [newUnit({ instructions: text }, { kind: "echo", text }, source)];
}

export function unitsInText(text: string, source: ScriptSource): Unit[] {
  const blocks = readBlocks(text, source.label);
  applyMetadata(blocks.flatMap(({ node }) => node ?? []));
  return unitsOf(
    blocks.flatMap(({ node, lineOf }) => (node?.type === "tool" ? [{ tool: node.tool, lineOf }] : [])),
    source,
  );
}

/** Checks the rules that hold across a file, and applies its globals. */
export function unitsOf(parsed: Pick<Unit, "tool" | "lineOf">[], source: ScriptSource): Unit[] {
  const { globalModelName, globalTools = [] } = parsed[0]?.tool ?? {};
  const names = new Set<string>();
  return parsed.map(({ tool, lineOf }, index) => {
    const modelName = tool.modelName ?? globalModelName;
    const tools = [...(tool.tools ?? []), ...globalTools];
    const unit = newUnit({ ...tool, modelName, tools }, bodyOf(tool), source, lineOf);
    const name = tool.name?.toLowerCase() ?? "";
    if (index > 0 && !name) {
      const fix = "Give this one a Name. (A line of dashes starts a new tool.)";
      throw unitError(unit, "name", `only the first tool may be unnamed. ${fix}`);
    }
    if (names.has(name)) throw unitError(unit, "name", `two tools are named "${tool.name}". Rename one.`);
    names.add(name);
    const global = (["globalModelName", "globalTools"] as const).find((field) => tool[field]);
    if (index > 0 && global)
      throw unitError(unit, global, "only the first tool may set globals. Move this line there.");
    return unit;
  });
}

function bodyOf({ instructions = "", chat }: ScriptTool): Body {
  if (!instructions && !chat) return { kind: "bundle" };
  if (!instructions.startsWith("#!")) return { kind: "prompt", text: instructions.replace(/^!!/, "") };
  const [first = "", ...rest] = instructions.slice(2).split("\n");
  const line = first.trim();
  const [program = ""] = line.split(/\s/);
  const words = line.slice(program.length).trim();
  if (program === "sys.echo") return { kind: "echo", text: (words ? [words, ...rest] : rest).join("\n") };
  if (program.startsWith("sys.")) return { kind: "forward", to: program === "sys.call" ? words : program };
  return { kind: "command", line, script: dedent(rest.join("\n")) };
}

/** Takes off the indent that all lines share. */
export function dedent(text: string): string {
  const lines = text.split("\n");
  const indent = lines.reduce(
    (least, line) => (line.trim() ? Math.min(least, line.search(/\S/)) : least),
    Infinity,
  );
  return indent === 0 ? text : lines.map((line) => line.slice(indent)).join("\n");
}
