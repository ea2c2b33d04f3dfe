import { fileURLToPath } from "node:url";
import { checkSettings, refuse } from "../../internal";
import { jsonLinesRows, jsonRows } from "./json";
import { cannotRead, type Row } from "./source";
import { columnsOf, layoutOf, tableRows, type Layout } from "./table";

export interface ReadRowsOptions<Column extends string = string> {
  /** Columns that the file must have. Each is found in any spelling, and the rows have it in this one. */
  columns?: readonly Column[];
}

/** The rows of a file. Iterate to stream them, or await to get them all. Each use reads the file again. */
export class Rows<T = Record<string, string>> implements AsyncIterable<T>, PromiseLike<T[]> {
  /** @internal */
  constructor(
    readonly file: string,
    private readonly required: readonly string[],
    /** Columns that need not be there, but that show which line is the header. */
    private readonly expected: readonly string[] = required,
  ) {}

  /** @internal */
  expecting(columns: readonly string[]): Rows<T> {
    return new Rows(this.file, this.required, [...this.required, ...columns]);
  }

  /** @internal Undefined unless the file is a table with a header. */
  async layout(): Promise<Layout | undefined> {
    if (/\.(xlsx?|xlsm|ods|numbers|parquet|gz|zip)$/i.test(this.file)) {
      throw cannotRead(
        this.file,
        "only CSV, TSV, JSON and JSON Lines can be read. Save it as CSV, in UTF-8.",
      );
    }
    return /\.(json|jsonl|ndjson)$/i.test(this.file) ? undefined : layoutOf(this.file, this.expected);
  }

  /** @internal */
  columnsOf(layout: Layout): string[] {
    return columnsOf(this.file, layout, this.required).filter(Boolean);
  }

  [Symbol.asyncIterator](): AsyncGenerator<T> {
    return this.read();
  }

  /** @internal With `numberMark`, each number of a JSON file is a string of that mark and the number's own text. */
  async *read(numberMark?: string): AsyncGenerator<T> {
    const { file, required } = this;
    const layout = await this.layout();
    let rows: AsyncIterable<Row> | Row[] = [];
    if (layout) rows = tableRows(file, layout, required);
    else if (/\.json$/i.test(file)) rows = jsonRows(file, required, numberMark);
    else if (/\.(jsonl|ndjson)$/i.test(file)) rows = jsonLinesRows(file, required, numberMark);
    yield* rows as AsyncIterable<T>;
  }

  then<A = T[], B = never>(
    fulfilled?: ((rows: T[]) => A | PromiseLike<A>) | null,
    rejected?: ((error: unknown) => B | PromiseLike<B>) | null,
  ): Promise<A | B> {
    return this.#all().then(fulfilled, rejected);
  }

  async #all(): Promise<T[]> {
    const all: T[] = [];
    for await (const row of this) all.push(row);
    return all;
  }
}

/** Reads CSV, TSV, JSON or JSON Lines, as the file's name says. Each row is an object, keyed by column. */
export function readRows<const Column extends string>(
  file: string | URL,
  options: Required<ReadRowsOptions<Column>>,
): Rows<Record<Column, string>>;
export function readRows<T = Record<string, string>>(file: string | URL, options?: ReadRowsOptions): Rows<T>;
export function readRows(file: string | URL, options: ReadRowsOptions = {}): Rows {
  checkSettings("readRows", options, ["columns"]);
  const { columns = [] } = options;
  if (typeof file !== "string" && !(file as URL | undefined)?.href)
    refuse("readRows", "give the path of a file.");
  if (!Array.isArray(columns) || columns.some((column) => typeof column !== "string")) {
    refuse("readRows", '"columns" must be a list of names.');
  }
  return new Rows(typeof file === "string" ? file : fileURLToPath(file), columns);
}
