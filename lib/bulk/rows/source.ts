import fs from "node:fs";
import { LlmethodError } from "../../index";
import { messageOf } from "../../internal";

export type Row = Record<string, unknown>;

/** How a table was written. Each of its cells is text, whatever type it stands for. */
export interface TableFormat {
  /** The file comes from a locale where `1.234` may mean a thousand and more. */
  decimalComma: boolean;
}

/** By row, so that it holds in any list that the caller makes of the rows. */
export const tableFormats = new WeakMap<Row, TableFormat>();

export function cannotRead(file: string, problem: string, cause?: unknown): LlmethodError {
  return new LlmethodError("setup", `Cannot read ${file}: ${problem}`, { cause });
}

/** A file's text, piece by piece. As with `decodeText`, a byte order mark is dropped and only UTF-8 is accepted. */
export async function* textOf(file: string): AsyncGenerator<string> {
  const decoder = new TextDecoder("utf-8", { fatal: true });
  try {
    // The header and the rows are read separately, and a pipe gives its bytes only once.
    if (!(await fs.promises.stat(file)).isFile())
      throw new Error("it is a pipe, a folder or a device, and not a file. Save the rows to a file first.");
    let last = " ";
    for await (const bytes of fs.createReadStream(file, { start: 0 })) {
      // Files that were joined each begin with a mark.
      const text = (last + decoder.decode(bytes as Buffer, { stream: true })).replace(
        /(?<=[\r\n])\ufeff/g,
        "",
      );
      last = text.at(-1)!;
      yield text.slice(1);
    }
    yield decoder.decode();
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === "ENOENT") throw cannotRead(file, "it does not exist.", error);
    const garbled = code === "ERR_ENCODING_INVALID_ENCODED_DATA";
    throw cannotRead(file, garbled ? "it is not UTF-8 text. Save it as UTF-8." : messageOf(error), error);
  }
}

/** What is left of a name when its spelling is ignored: `Order ID`, `order_id` and `orderId` are the same. */
function looseName(name: string): string {
  return name
    .normalize()
    .toLowerCase()
    .replace(/[\s_-]+/g, "");
}

/** The one of `names` that is `wanted`, or else the only one that is another spelling of it. */
export function findName(names: readonly string[], wanted: string): string | undefined {
  if (names.includes(wanted)) return wanted;
  const loose = looseName(wanted);
  const matches = names.filter((name) => looseName(name) === loose);
  return matches.length === 1 ? matches[0] : undefined;
}

export const listed = (names: readonly string[]): string =>
  names.map((name) => JSON.stringify(name)).join(", ");

/** The lines of a text that arrives in pieces. A line may end in a carriage return. */
export async function* linesOf(pieces: AsyncIterable<string>): AsyncGenerator<string> {
  let unfinished = "";
  for await (const piece of pieces) {
    const lines = piece.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop()!;
    yield* lines;
  }
  yield unfinished;
}
