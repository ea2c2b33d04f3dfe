import { isDeepStrictEqual } from "node:util";
import { RowReader } from "../bulk/arguments";
import { Rows } from "../bulk/rows";
import { findName, tableFormats, type Row } from "../bulk/rows/source";
import { asJson, messageOf, refuse } from "../internal";
import type { Subject } from "./subject";

export interface RowSettings {
  /** The column that holds the right result. */
  column: string;
  hasMetric: boolean;
}

interface OpenRows {
  items: Iterable<unknown> | AsyncIterable<unknown>;
  /** The row with `args` and `expected` added. A metric may want its other columns. */
  caseOf(row: Row, place: string): Promise<{ args: unknown[]; expected?: unknown }>;
}

/** Cells are read as `map` reads them: a method's by its declared types. A function gets the row as its argument. */
export async function openRows(
  { signature }: Subject,
  cases: OpenRows["items"],
  { column, hasMetric }: RowSettings,
): Promise<OpenRows> {
  const inputs = signature && new RowReader(signature);
  const result =
    signature && new RowReader({ ...signature, parameters: [{ name: column, schema: signature.result }] });
  const rows = cases instanceof Rows ? cases.expecting([...(inputs?.columns ?? []), column]) : undefined;
  return {
    items: rows ?? cases,
    async caseOf(row, place) {
      // The caller's own rows may be copies of a table's.
      const format = tableFormats.get(row) ?? (rows ? undefined : { decimalComma: false });
      const key = findName(Object.keys(row), column);
      const others = Object.fromEntries(Object.entries(row).filter(([name]) => name !== key));
      try {
        inputs?.checkColumns(Object.keys(others));
        const args = inputs ? await inputs.argumentsOf(others, format) : [others];
        if (key === undefined) return { ...others, args };
        const cell = row[key];
        const typed = result?.argumentsOf({ [column]: cell }, format) ?? Promise.resolve([cell]);
        // A metric's `expected` need not be a result at all.
        const [expected] = await (hasMetric ? typed.catch(() => [cell]) : typed);
        return { ...row, args, expected };
      } catch (error) {
        refuse(place, messageOf(error));
      }
    },
  };
}

/** Whether a cell is how a spreadsheet writes this value, as `TRUE` is for true and `3.50` for 3.5. */
export function cellMeans(cell: unknown, value: unknown): boolean {
  if (typeof cell !== "string") return false;
  const text = cell.trim();
  if (typeof value === "number") return text !== "" && Number(text) === value;
  if (typeof value === "boolean") return text.toLowerCase() === String(value);
  if (typeof value === "string") return text === value;
  try {
    return isDeepStrictEqual(asJson(value ?? null), JSON.parse(text || "null"));
  } catch {
    return false;
  }
}
