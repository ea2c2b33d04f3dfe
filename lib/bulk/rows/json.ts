import { isObject, messageOf } from "../../internal";
import { cannotRead, findName, linesOf, listed, textOf, type Row } from "./source";

/** Well below the longest string that V8 can hold. */
const MAX_CHARS = 400_000_000;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/**
 * An integer too large for a `number`, such as a 64-bit id, is kept as text rather than rounded. With a `mark`, every
 * number is kept as text, after that mark.
 */
function parseExactly(text: string, mark = ""): unknown {
  const value: unknown = JSON.parse(text);
  if (!mark && !/\d{16}/.test(text)) return value;
  const isKept = (token: string): boolean =>
    mark ? !token.startsWith('"') : /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token));
  return JSON.parse(text.replace(STRING_OR_NUMBER, (token) => (isKept(token) ? `"${mark}${token}"` : token)));
}

function rowOf(value: unknown, columns: readonly string[], file: string, place: string): Row {
  if (!isObject(value)) {
    throw cannotRead(file, `${place} is not an object. Write each row as { "column": value }.`);
  }
  const keys = Object.keys(value);
  const renamed = new Map<string, string>();
  for (const column of columns) {
    const key = findName(keys, column);
    if (key === undefined) throw cannotRead(file, `${place} has no "${column}". It has ${listed(keys)}.`);
    if (key !== column) renamed.set(key, column);
  }
  if (renamed.size === 0) return value;
  return Object.fromEntries(Object.entries(value).map(([key, field]) => [renamed.get(key) ?? key, field]));
}

/** JSON has no streaming form, so the whole file is held in memory. */
export async function* jsonRows(
  file: string,
  columns: readonly string[],
  mark?: string,
): AsyncGenerator<Row> {
  let text = "";
  for await (const piece of textOf(file)) {
    text += piece;
    if (text.length > MAX_CHARS) throw cannotRead(file, "it is over 400 MB. Save it as JSON Lines.");
  }
  let list: unknown;
  try {
    list = parseExactly(text, mark);
  } catch (error) {
    throw cannotRead(
      file,
      `it is not valid JSON (${messageOf(error)}). If each line is a row, name it .jsonl.`,
    );
  }
  if (!Array.isArray(list)) throw cannotRead(file, "it must hold a list of rows, as [{ … }, { … }].");
  for (const [index, value] of list.entries()) yield rowOf(value, columns, file, `row ${index + 1}`);
}

export async function* jsonLinesRows(
  file: string,
  columns: readonly string[],
  mark?: string,
): AsyncGenerator<Row> {
  let number = 0;
  for await (const line of linesOf(textOf(file))) {
    number++;
    if (line.trim() === "") continue;
    let value: unknown;
    try {
      value = parseExactly(line.trim(), mark);
    } catch (error) {
      throw cannotRead(
        file,
        `line ${number} is not valid JSON (${messageOf(error)}). Write one row on each line.`,
      );
    }
    yield rowOf(value, columns, file, `line ${number}`);
  }
}
