import { randomUUID } from "node:crypto";
import { stringify } from "csv-stringify/sync";
import type { Row } from "../../lib/bulk/rows/source";
import type { Json, JsonObject } from "../../lib/schema/types";

/** What became of one row. */
export interface Outcome {
  row: Row;
  result?: Json;
  error?: string;
}

/** The text of an output file, a row at a time. */
export interface Format {
  head: string;
  /** The rows are to be read with this mark on their numbers, which are then written digit for digit. */
  numberMark?: string;
  line(outcome: Outcome): string;
}

export const OUTPUT_NAME = /\.(csv|tsv|jsonl|ndjson)$/i;

/** `name`, or else the first of `name_2`, `name_3`… that is not in `taken`, to which it is added. */
function unusedName(name: string, taken: Set<string>): string {
  let unused = name;
  for (let count = 2; taken.has(unused.toLowerCase()); count++) unused = `${name}_${count}`;
  taken.add(unused.toLowerCase());
  return unused;
}

/** Keeps the input's `columns`. In a table, a result that is an object gets a column for each of its `properties`. */
export function formatOf(file: string, columns: string[], properties: string[]): Format {
  const taken = new Set(columns.map((name) => name.toLowerCase()));
  if (/json/i.test(OUTPUT_NAME.exec(file)![0])) {
    const [resultKey, errorKey] = [unusedName("result", taken), unusedName("error", taken)];
    const numberMark = randomUUID();
    const marked = new RegExp(`"${numberMark}([^"]+)"`, "g");
    return {
      head: "",
      numberMark,
      line: ({ row, result, error }) =>
        `${JSON.stringify({ ...row, [resultKey]: result, [errorKey]: error }).replace(marked, "$1")}\n`,
    };
  }

  const added = [...(properties.length > 0 ? properties : ["result"]), "error"].map((name) =>
    unusedName(name, taken),
  );
  const delimiter = /\.tsv$/i.test(file) ? "\t" : ",";
  /** A spreadsheet would run text that begins with `=`, `+`, `-` or `@` as a formula, so an apostrophe precedes it. */
  const record = (cells: unknown[], inputCells: number): string =>
    stringify([cells], {
      delimiter,
      escape_formulas: true,
      quoted_match: /[;\t]/,
      cast: {
        boolean: String,
        // A negative number in the input stays as it was.
        string: (value, { index }) =>
          index < inputCells && /^[+-][\d.,]+$/.test(value) ? { value, escape_formulas: false } : value,
      },
    });
  return {
    // Without a byte order mark, Excel does not read the file as UTF-8.
    head: `\ufeff${record([...columns, ...added], 0)}`,
    line({ row, result, error }) {
      const results =
        properties.length > 0
          ? properties.map((name) => (result as JsonObject | undefined)?.[name])
          : [result];
      return record([...columns.map((name) => row[name]), ...results, error], columns.length);
    },
  };
}
