import type { LlmethodError } from "../index";
import { directives } from "./directives";
import type { Directive, ScriptNode, ScriptTool } from "./directives";
import { setupError } from "./errors";
import { metadataIn } from "./metadata";
import { classify, definesTool, hasTerminalCodes, isInterpreterLine, isSeparator, readBlocks } from "./parse";
import type { Remarks } from "./parse";

/** The text of a script. Throws for what the format cannot hold, rather than print another meaning. */
export function format(nodes: readonly ScriptNode[]): string {
  if (!Array.isArray(nodes) || nodes.some((node) => node?.type !== "tool" && node?.type !== "text")) {
    throw setupError('format takes a list of { type: "tool", tool } and { type: "text", text }.');
  }
  const metadataFor = metadataIn(nodes);
  return join(
    (nodes as readonly ScriptNode[]).flatMap((node): Part[] => {
      if (node.type === "text") return [printText(node.text)];
      const { name = "", metaData = {} } = node.tool;
      const given = metadataFor(name);
      const long = sorted(metaData).filter(
        ([key, value]) => !fitsOneLine(key, value) && given[key] !== value,
      );
      if (long.length && /[:*]/.test(name))
        throw unprintable(node.tool, "long metadata needs a plainer name");
      return [
        printTool(node.tool, {}),
        ...long.map(([key, value]) => printText(`!metadata:${name}:${key}\n${value}`)),
      ];
    }),
  );
}

/** Formats a script from its text, and so can keep what `parse` drops: comments and unknown directives. */
export function formatSource(text: string, file?: string): string {
  return join(
    readBlocks(text, file).flatMap(({ node, lines, remarks }): Part[] => {
      if (node?.type === "tool") return [printTool(node.tool, remarks)];
      if (node) return [{ text: linesOf(remarks.top ?? []) + node.text, gap: "" }];
      const written = lines.join("\n").trim();
      return written ? [{ text: `${written}\n`, gap: "\n" }] : [];
    }),
  );
}

interface Part {
  text: string;
  /** Comes before the next separator. */
  gap: string;
}

function join(parts: Part[]): string {
  if (parts.some(({ text }) => text.includes("\0") || hasTerminalCodes(text))) {
    throw setupError("Cannot format a NUL or terminal colour codes. Take them out.");
  }
  const last = parts.length - 1;
  return parts
    .map(({ text, gap }, at) => (at < last ? `${text}${gap}---\n` : `${text.trimEnd()}\n`))
    .join("");
}

function linesOf(lines: string[]): string {
  return lines.map((line) => `${line}\n`).join("");
}

function printText(text: string): Part {
  const lines = text.split(/\r\n?|\n/);
  if (classify(lines[0]!.trimEnd(), false) !== "text" || lines.some((line) => line.trimEnd() === "---")) {
    const rule = 'it must start with a line such as "!markdown", and hold no line "---"';
    throw setupError(`Cannot format the text node that starts "${lines[0]}": ${rule}.`);
  }
  return { text: text.endsWith("\n") ? text : `${text}\n`, gap: "" };
}

function printTool(tool: ScriptTool, remarks: Remarks): Part {
  if (!definesTool(tool)) throw unprintable(tool, "it needs a name or instructions");
  const printed = directives.map((directive) => {
    const values = valuesOf(tool, directive);
    if (values.some((value) => /[\r\n]/.test(value))) {
      throw unprintable(tool, `${directive.field} cannot hold a line break`);
    }
    return values.map((value) => `${directive.label}: ${value}`);
  });
  const header = [
    ...(remarks.top ?? []),
    ...directives.flatMap(({ field }, at) => [...(remarks[field] ?? []), ...printed[at]!]),
    ...(remarks.instructions ?? []),
  ];
  const body = tool.instructions?.trim().split(/\r\n?|\n/) ?? [""];
  if (body.some(isSeparator)) throw unprintable(tool, "a line of dashes would end its instructions");

  const first = body[0]!.trimEnd();
  const afterDirective = printed.some((lines) => lines.length);
  const ambiguous = classify(first, afterDirective) !== "body" || isInterpreterLine(first);
  const opening = ambiguous || (afterDirective && first.includes(":")) ? ["==="] : header.length ? [""] : [];
  // With nothing after it, an unknown directive would be read as the prompt.
  const closing = header.some((line) => classify(line, true) === "unknown") ? ["==="] : [];
  return { text: linesOf([...header, ...(first ? [...opening, ...body] : closing)]), gap: "\n" };
}

/** The value of each line that the directive prints. */
function valuesOf(tool: ScriptTool, { field, kind }: Directive): string[] {
  const value = tool[field];
  if (value === undefined || value === null) return [];
  if (field === "arguments") {
    return sorted(tool.arguments?.properties ?? {}).map(([name, { description = "" }]) => {
      if (name.includes(":")) throw unprintable(tool, `the parameter name "${name}" holds a colon`);
      return `${name}: ${unwrap(description)}`;
    });
  }
  if (field === "metaData") {
    const short = sorted(tool.metaData ?? {}).filter(([key, text]) => fitsOneLine(key, text));
    return short.map(([key, text]) => `${key}: ${text}`);
  }
  if (Array.isArray(value)) {
    const split = kind === "list" && value.find((item) => item.includes(","));
    if (split) throw unprintable(tool, `"${split}" in ${field} would be split at its comma`);
    return field === "credentials" || kind === "lines" || !value.length ? value : [value.join(", ")];
  }
  if (kind === "number") {
    const fixed = Number(value).toFixed(6);
    return [Number(fixed) === value ? fixed : String(value)];
  }
  if (!value && kind !== "boolean") return [];
  if (field === "type") return [String(value).replace(/^[a-z]/, (letter) => letter.toUpperCase())];
  return [kind === "prose" ? unwrap(String(value)) : String(value)];
}

/** A description is one line of prose, however it was wrapped. */
function unwrap(prose: string): string {
  return prose.replace(/[\r\n]+/g, " ");
}

function fitsOneLine(key: string, value: string): boolean {
  return !key.includes(":") && !/[\r\n]/.test(value);
}

function sorted<T>(record: Record<string, T>): [string, T][] {
  return Object.entries(record).sort(([a], [b]) => (a < b ? -1 : 1));
}

function unprintable(tool: ScriptTool, problem: string): LlmethodError {
  const which = tool.name ? `tool ${JSON.stringify(tool.name)}` : "the unnamed tool";
  return setupError(`Cannot format ${which}: ${problem}.`);
}
