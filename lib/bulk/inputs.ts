import { messageOf, refuse } from "../internal";
import type { BulkMethod } from "./method";
import { Rows } from "./rows";

interface OpenInputs<T> {
  rows: Iterable<T> | AsyncIterable<T>;
  total: number | undefined;
}

/**
 * Finds out what can be known of a job's inputs before any is paid for. With `count`, a file is read through once,
 * which also shows a fault on its last line.
 */
export async function openInputs<T>(
  inputs: Iterable<T> | AsyncIterable<T>,
  { reader, name }: BulkMethod,
  count: boolean,
): Promise<OpenInputs<T>> {
  if (!(inputs instanceof Rows)) {
    const iterable =
      typeof inputs === "object" &&
      (Symbol.iterator in Object(inputs) || Symbol.asyncIterator in Object(inputs));
    if (!iterable) refuse("map", "the inputs must be a list, an iterable or an async iterable.");
    const { length, size } = inputs as { length?: number; size?: number };
    return { rows: inputs, total: length ?? size };
  }
  const rows = (inputs as Rows<T>).expecting(reader.columns);
  const layout = await rows.layout();
  try {
    if (layout) reader.checkColumns(rows.columnsOf(layout));
  } catch (error) {
    refuse(name, messageOf(error));
  }
  let total: number | undefined;
  if (count) {
    const each = rows[Symbol.asyncIterator]();
    for (total = 0; !(await each.next()).done;) total++;
  }
  return { rows, total };
}
