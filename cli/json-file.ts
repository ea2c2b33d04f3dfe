import { findNodeAtLocation, getNodeValue, parseTree, printParseErrorCode } from "jsonc-parser";
import type { Node, ParseError } from "jsonc-parser";
import { TextFile } from "./text-file";

/** A tsconfig or package.json. An edit keeps the comments, indentation and line ends around it. */
export class JsonFile extends TextFile {
  constructor(file: string, text?: string) {
    super(file, text);
    // Refuses invalid JSON before any file is changed.
    this.#find([]);
  }

  get(...keys: string[]): unknown {
    const node = this.#find(keys);
    return node && getNodeValue(node);
  }

  set(keys: string[], value: unknown): void {
    const node = this.#find(keys);
    if (node) return this.splice(node.offset, node.length, inline(value));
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

  #find(keys: string[]): Node | undefined {
    const errors: ParseError[] = [];
    const root = parseTree(this.text, errors, { allowTrailingComma: true });
    if (errors[0] || root?.type !== "object") {
      const line = this.text.slice(0, errors[0]?.offset ?? 0).split("\n").length;
      const cause = errors[0] ? printParseErrorCode(errors[0].error) : "not an object";
      throw new Error(`${this.name}:${line} is not valid JSON (${cause}). Fix it and run this again.`);
    }
    return findNodeAtLocation(root, keys);
  }

  /** Inserts a first member, laid out like the one after it. A last member would need a comma on the line before. */
  #insert(container: Node, member: string): void {
    const first = container.children?.[0];
    const before = first ? this.text.slice(container.offset + 1, first.offset) : "";
    const gap = /\r?\n[ \t]*(?=[^\n]*$)/.exec(before)?.[0] ?? " ";
    const tight = container.type === "array" && gap === " ";
    const text = tight ? `${member}${first ? ", " : ""}` : `${gap}${member}${first ? "," : " "}`;
    // A comment on the opening line stays there.
    const comment = gap === " " ? "" : (/^[ \t]*\/\/.*/.exec(before)?.[0] ?? "");
    this.splice(container.offset + 1 + comment.length, 0, text);
  }
}

function inline(value: unknown): string {
  return JSON.stringify(value, null, 1)
    .replace(/(?<=\[)\n *|\n *(?=\])/g, "")
    .replace(/\n */g, " ");
}
