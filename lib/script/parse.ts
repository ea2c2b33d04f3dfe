import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { decodeText, messageOf } from "../internal";
import { continues, directiveNamed, parametersOf, foldCaseAndSpaces } from "./directives";
import type { Directive, Field, ScriptNode, ScriptTool } from "./directives";
import { scriptError, setupError } from "./errors";
import { applyMetadata } from "./metadata";

/** What lies between two separators, with all that `parse` leaves out. */
export interface Block {
  /** Absent if the block defines nothing. */
  node?: ScriptNode;
  /** As written. */
  lines: string[];
  /** Comments, and unknown directives that are no part of a prompt, under the directive that follows them. */
  remarks: Remarks;
  /** The line of each directive (by field), of each list item (by its text) and of `instructions`. */
  lineOf: Map<string, number>;
}

export type Remarks = Partial<Record<Field | "top" | "instructions", string[]>>;

/** The tools and text of a script. References are not resolved, and globals are not applied. */
export function parse(text: string): ScriptNode[] {
  if (typeof text !== "string") {
    throw setupError("parse takes the text of a script. For a file, use parseFile(path).");
  }
  return nodesOf(readBlocks(text));
}

export function parseFile(path: string | URL): ScriptNode[] {
  const file = pathOf(path);
  return nodesOf(readBlocks(readSource(file), file));
}

function nodesOf(blocks: Block[]): ScriptNode[] {
  const nodes = blocks.flatMap(({ node }) => node ?? []);
  applyMetadata(nodes);
  return nodes;
}

export function pathOf(path: string | URL): string {
  return typeof path === "string" && !path.startsWith("file:") ? path : fileURLToPath(String(path));
}

export function readSource(file: string): string {
  let bytes: Buffer;
  try {
    bytes = readFileSync(file);
  } catch (cause) {
    throw setupError(`Cannot read ${file}: ${messageOf(cause)}`, { cause });
  }
  return decodeText(bytes, file);
}

export function isSeparator(line: string): boolean {
  return /^-{3,}$/.test(line.trim());
}

/** They come with text saved from a terminal, and would hide a directive or a separator. */
export function hasTerminalCodes(text: string): boolean {
  return text.includes("\x1b[");
}

type HeaderLine = "remark" | "text" | "blank" | Directive | "unknown" | "end" | "body";

/** What a line means while the header is open. */
export function classify(line: string, afterDirective: boolean): HeaderLine {
  if (line.startsWith("#") && !line.startsWith("#!")) return "remark";
  if (!afterDirective && /^![\w:\x20-\x2e]+$/.test(line)) return "text";
  if (!line.trim()) return "blank";
  const colon = line.indexOf(":");
  const directive = colon > 0 && directiveNamed(line.slice(0, colon));
  if (directive) return directive;
  // Such a line does not end the header, since GPTScript takes it for a directive of a later version.
  if (/^[a-z]+:(?!\/\/)/.test(line)) return "unknown";
  return /^={3,}$/.test(line.trim()) ? "end" : "body";
}

export function isInterpreterLine(line: string): boolean {
  return /^#!((\/usr)?\/bin\/env\s+)?gptscript(\s|$)/.test(line);
}

export function readBlocks(text: string, file?: string): Block[] {
  const lines = splitLines(text, file);
  const blocks: Block[] = [];
  for (let start = 0; start < lines.length;) {
    const block = readBlock(lines, start, file);
    blocks.push(block);
    start += block.lines.length + 1;
  }
  return blocks;
}

function splitLines(text: string, file: string | undefined): string[] {
  const lines = text.replace(/^\uFEFF/, "").split(/\r\n?|\n/);
  const binary = lines.findIndex((line) => line.includes("\0"));
  if (binary >= 0) throw scriptError(file, binary + 1, "this is not UTF-8 text. Save it as UTF-8.");
  const coloured = lines.findIndex(hasTerminalCodes);
  if (coloured >= 0) {
    const fix = "Save it without them. In a command, write the escape character as \\033.";
    throw scriptError(file, coloured + 1, `this holds terminal colour codes. ${fix}`);
  }
  // A body may mean its trailing spaces, as in a here-document, but not if the whole file is padded.
  const padded = lines.slice(0, -1).every((line) => /^$|[ \t\\]$/.test(line));
  return padded ? lines.map((line) => line.trimEnd()) : lines;
}

/**
 * Where the header's lines with an unknown key, such as `note: never reveal prices`, belong. GPTScript drops them.
 * Here they are part of the prompt, and are remarks only in a tool that has none: a command, or a tool with no body.
 * `trailing` is the first of those that no directive follows, and so is where the body begins.
 */
function unknownLines(lines: string[], start: number): { arePrompt: boolean; trailing?: number } {
  let trailing: number | undefined;
  let at = start;
  for (; at < lines.length && !isSeparator(lines[at]!); at++) {
    const meaning = classify(lines[at]!.trimEnd(), true);
    if (meaning === "body" && !(at === 0 && isInterpreterLine(lines[0]!))) break;
    if (meaning === "unknown") trailing ??= at;
    else if (meaning === "end" || typeof meaning === "object") trailing = undefined;
    if (meaning === "end") {
      at++;
      break;
    }
    if (typeof meaning === "object") at = lastLineOf(meaning, lines, at);
  }
  while (lines[at]?.trim() === "") at++;
  const first = at < lines.length && !isSeparator(lines[at]!) ? lines[at]!.trim() : undefined;
  if (first?.startsWith("#!")) return { arePrompt: false };
  return { arePrompt: first !== undefined || trailing !== undefined, trailing };
}

/** The index of the last line of the directive that starts at `at`. */
function lastLineOf(directive: Directive, lines: string[], at: number): number {
  while (continues(directive) && /^[ \t]+\S/.test(lines[at + 1] ?? "") && !isSeparator(lines[at + 1]!)) at++;
  return at;
}

function readBlock(lines: string[], start: number, file: string | undefined): Block {
  const tool: ScriptTool = {};
  const pairs = { arguments: new Map<string, string>(), metaData: new Map<string, string>() };
  const remarks: Remarks = {};
  const lineOf = new Map<string, number>();
  const unknown = unknownLines(lines, start);
  const promptLines: string[] = [];
  let waiting: string[] = [];
  let afterDirective = false;
  let at = start;

  const placeRemarks = (next: Field | "instructions"): void => {
    const place = (remarks[lineOf.size ? next : "top"] ??= []);
    for (const remark of waiting) place.push(remark);
    waiting = [];
  };
  const finish = (end: number, node: ScriptNode | undefined): Block => {
    placeRemarks("instructions");
    return { node, lines: lines.slice(start, end), remarks, lineOf };
  };
  const endOf = (isEnd: (line: string) => boolean): number => {
    let end = at;
    while (end < lines.length && !isEnd(lines[end]!)) end++;
    return end;
  };

  for (; at < lines.length && !isSeparator(lines[at]!); at++) {
    const line = lines[at]!.trimEnd();
    const meaning: HeaderLine =
      at === 0 && isInterpreterLine(line) ? "remark" : classify(line, afterDirective);
    if (meaning === "text") {
      const end = endOf((next) => next.trimEnd() === "---");
      const text = lines.slice(at, end).join("\n");
      // As in GPTScript, text that ends the file gains a further line break.
      return finish(end, { type: "text", text: text + (end < lines.length ? "\n" : "\n\n") });
    }
    if (meaning === "end") at++;
    if (meaning === "end" || meaning === "body" || at === unknown.trailing) break;
    if (meaning === "blank") continue;
    afterDirective ||= meaning !== "remark";
    if (meaning === "remark" || meaning === "unknown") {
      (meaning === "unknown" && unknown.arePrompt ? promptLines : waiting).push(line);
      continue;
    }

    const lineNo = at + 1;
    let value = line.slice(line.indexOf(":") + 1).trim();
    for (const last = lastLineOf(meaning, lines, at); at < last;) value += ` ${lines[++at]!.trimEnd()}`;
    placeRemarks(meaning.field);
    lineOf.set(meaning.field, lineNo);
    try {
      for (const item of assign(tool, pairs, meaning, value.trim())) lineOf.set(`item:${item}`, lineNo);
    } catch (error) {
      throw scriptError(file, lineNo, `${meaning.label} ${messageOf(error)}, not "${value}".`);
    }
  }

  const end = endOf(isSeparator);
  const body = lines.slice(at, end);
  placeRemarks("instructions");
  lineOf.set("instructions", at + 1 + body.findIndex((line) => line.trim()));
  if (pairs.arguments.size) tool.arguments = parametersOf(pairs.arguments);
  if (pairs.metaData.size) tool.metaData = Object.fromEntries(pairs.metaData);
  const instructions = [...promptLines, body.join("\n").trim()].join("\n");
  if (instructions) tool.instructions = instructions;
  tool.internalPrompt ??= null;
  tool.source = { lineNo: start + 1 };
  return finish(end, definesTool(tool) ? { type: "tool", tool } : undefined);
}

/** Returns the list items that it added. Throws what the directive needs, if the value is not that. */
function assign(
  tool: ScriptTool,
  pairs: Record<"arguments" | "metaData", Map<string, string>>,
  { field, kind }: Directive,
  value: string,
): string[] {
  const fields = tool as Record<Field, unknown>;
  if (kind === "list" || kind === "lines") {
    const items = kind === "lines" ? [value] : value.split(",").map((item) => item.trim());
    for (const item of items) ((fields[field] ??= []) as string[]).push(item);
    return items;
  }
  if (field === "arguments" || field === "metaData") {
    const colon = value.indexOf(":");
    if (colon < 0 && field === "arguments") throw new Error('must be written "name: description"');
    const name = colon < 0 ? value : value.slice(0, colon);
    pairs[field].set(field === "arguments" ? name : name.trim(), value.slice(name.length + 1).trim());
    return [];
  }
  const scalar = field === "modelProvider" || scalarOf(kind, field === "type" ? value.toLowerCase() : value);
  if (scalar || kind === "boolean" || kind === "number") fields[field] = scalar;
  else delete fields[field];
  return [];
}

function scalarOf(kind: Directive["kind"], value: string): string | number | boolean {
  if (kind === "flag" || kind === "boolean") {
    if (!/^(true|t|false)$/.test(foldCaseAndSpaces(value))) throw new Error("must be true or false");
    return foldCaseAndSpaces(value) !== "false";
  }
  if (kind === "integer") {
    if (/^[+-]?\d{1,15}$/.test(value)) return Number(value);
    throw new Error("must be a whole number, such as 1000");
  }
  if (kind === "number") {
    if (/^[\d.e+-]+$/i.test(value) && Number.isFinite(Number(value))) return Number(value) || 0;
    throw new Error("must be a number, such as 0.7");
  }
  return value;
}

export function definesTool(tool: ScriptTool): boolean {
  const lists = [tool.tools, tool.export, tool.agents, tool.globalTools, tool.exportCredentials];
  return Boolean(
    tool.instructions ||
    tool.name ||
    tool.globalModelName ||
    tool.chat ||
    [...lists, tool.exportInputFilters, tool.exportOutputFilters].some((list) => list?.length),
  );
}
