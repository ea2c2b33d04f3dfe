import fs from "node:fs";
import path from "node:path";
import { replaceFile } from "../lib/replace-file";
import { decodeText } from "../lib/text";

const BYTE_ORDER_MARK = "\uFEFF";

/** A user's file that `init` or `fmt` edits. Every byte outside an edit is saved as it was, a byte order mark included. */
export class TextFile {
  /** The path as messages show it. */
  readonly name: string;
  protected text: string;
  readonly #file: string;
  readonly #prefix: string = "";
  readonly #saved: string = "";

  /** With `text`, a file that does not exist yet. Without, it throws unless the file is UTF-8. */
  constructor(file: string, text?: string) {
    this.name = path.relative("", file);
    this.#file = file;
    if (text === undefined) {
      const bytes = fs.readFileSync(file);
      this.#saved = decodeText(bytes, this.name);
      if (bytes.toString("utf8", 0, 3) === BYTE_ORDER_MARK) this.#prefix = BYTE_ORDER_MARK;
    }
    this.text = text ?? this.#saved;
  }

  /** Replaces the whole text. Each line ends as the file's first line did. */
  rewrite(text: string): void {
    this.text = text.replaceAll("\n", /\r?\n/.exec(this.text)?.[0] ?? "\n");
  }

  async save(): Promise<void> {
    if (this.text !== this.#saved) await replaceFile(this.#file, this.#prefix + this.text);
  }

  protected splice(offset: number, length: number, text: string): void {
    this.text = this.text.slice(0, offset) + text + this.text.slice(offset + length);
  }
}
