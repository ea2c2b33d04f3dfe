import { findNodeAtLocation, getNodeValue, parseTree, printParseErrorCode } from "jsonc-parser";
import type { Node, ParseError } from "jsonc-parser";
import fs from "node:fs";
import path from "node:path";
import { decodeText } from "../lib/text";

/** A tsconfig or package.json. An edit touches nothing else: not comments, indentation, line ends or a BOM. */
export class JsonFile {
  readonly name: string;
  readonly #file: string;
  readonly #saved: string;
  readonly #byteOrderMark: string = "";
  #text: string;

  /** With `text`, a file that is yet to be made. */
  constructor(file: string, text?: string) {
    this.name = path.relative("", file);
    this.#file = file;
    this.#saved = "";
    if (text === undefined) {
      const bytes = fs.readFileSync(file);
      this.#saved = decodeText(bytes, this.name);
      if (bytes.toString("utf8", 0, 3) === "\uFEFF") this.#byteOrderMark = "\uFEFF";
    }
    this.#text = text ?? this.#saved;
    this.#find([]);
  }

  get(...keys: string[]): unknown {
    const node = this.#find(keys);
    return node && getNodeValue(node);
  }

  set(keys: string[], value: unknown): void {
    const node = this.#find(keys);
    if (node) return this.#splice(node.offset, node.length, inline(value));
    const parentKeys = keys.slice(0, -1);
    const parent = this.#find(parentKeys);
    const key = keys.at(-1) as string;
    if (parent?.type !== "object") return this.set(parentKeys, { [key]: value });
    this.#insert(parent, `${JSON.stringify(key)}: ${inline(value)}`);
  }

  /** Adds to the front of a list that exists. */
  prepend(keys: string[], value: unknown): void {
    this.#insert(this.#find(keys) as Node, inline(value));
  }

  save(): void {
    if (this.#text !== this.#saved) fs.writeFileSync(this.#file, this.#byteOrderMark + this.#text);
  }

  #find(keys: string[]): Node | undefined {
    const errors: ParseError[] = [];
    const root = parseTree(this.#text, errors, { allowTrailingComma: true });
    if (errors[0] || root?.type !== "object") {
      const line = this.#text.slice(0, errors[0]?.offset ?? 0).split("\n").length;
      const cause = errors[0] ? printParseErrorCode(errors[0].error) : "not an object";
      throw new Error(`${this.name}:${line} is not valid JSON (${cause}). Mend it and run this again.`);
    }
    return findNodeAtLocation(root, keys);
  }

  /** As the first member, which needs no comma put on another line, and laid out like the one after it. */
  #insert(container: Node, member: string): void {
    const first = container.children?.[0];
    const before = first ? this.#text.slice(container.offset + 1, first.offset) : "";
    const gap = /\r?\n[ \t]*(?=[^\n]*$)/.exec(before)?.[0] ?? " ";
    const tight = container.type === "array" && gap === " ";
    const text = tight ? `${member}${first ? ", " : ""}` : `${gap}${member}${first ? "," : " "}`;
    // A comment on the opening line stays there.
    const comment = gap === " " ? "" : (/^[ \t]*\/\/.*/.exec(before)?.[0] ?? "");
    this.#splice(container.offset + 1 + comment.length, 0, text);
  }

  #splice(offset: number, length: number, text: string): void {
    this.#text = this.#text.slice(0, offset) + text + this.#text.slice(offset + length);
  }
}

function inline(value: unknown): string {
  return JSON.stringify(value, null, 1)
    .replace(/(?<=\[)\n *|\n *(?=\])/g, "")
    .replace(/\n */g, " ");
}
