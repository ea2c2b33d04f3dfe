import { pipeline } from "node:stream";
import { CsvError, parse } from "csv-parse";
import { cannotRead, textOf } from "./source";

/** A quotation mark that is never closed would otherwise make one field of the rest of the file. */
const MAX_RECORD_BYTES = 100_000_000;

export interface CsvRecord {
  /** Where it begins in the file, from 1. */
  line: number;
  cells: string[];
}

export interface Dialect {
  delimiter: string;
  /** Spaces stand round the delimiters, as in `a, b`, and are not part of the cells. */
  padded?: boolean;
}

export const isFilled = (cell: string): boolean => cell.trim() !== "";

/** The records of a file that are not empty. Line breaks inside a cell become `\n`. */
export async function* recordsOf(file: string, { delimiter, padded }: Dialect): AsyncGenerator<CsvRecord> {
  const parser = parse({
    delimiter,
    trim: padded,
    record_delimiter: ["\r\n", "\n", "\r"],
    relax_column_count: true,
    // People type 5" nails without doubling the mark.
    relax_quotes: true,
    raw: true,
    max_record_size: MAX_RECORD_BYTES,
  });
  // An error on either side reaches the loop below.
  pipeline(textOf(file), parser, () => undefined);
  const unclosed = (line: number): Error =>
    cannotRead(
      file,
      `a quotation mark on line ${line} or soon after is not closed. Write "" for one inside a field.`,
    );
  let line = 1;
  try {
    for await (const { record, raw } of parser as AsyncIterable<{ record: string[]; raw: string }>) {
      // After a stray opening mark, the parser joins lines up to the next mark, and leaves both in the cell.
      const joined = (cell: string): boolean =>
        cell.startsWith('"') && /[\r\n]/.test(cell) && !raw.includes(`"${cell.replaceAll('"', '""')}"`);
      if (record.some(joined)) throw unclosed(line);
      const cells = record.map((cell) => cell.replace(/\r\n?/g, "\n"));
      if (cells.some(isFilled)) yield { line, cells };
      for (const cell of cells) if (cell.includes("\n")) line += cell.split("\n").length - 1;
      line++;
    }
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    throw /QUOTE_NOT_CLOSED|MAX_RECORD/.test(error.code) ? unclosed(line) : cannotRead(file, error.message);
  }
}
