import { isFilled, recordsOf, type CsvRecord, type Dialect } from "./csv";
import { cannotRead, findName, listed, tableFormats, type Row } from "./source";

const DELIMITERS = [",", ";", "\t", "|"];
/** How many records are looked at to find the delimiter and the header. */
const SAMPLE_RECORDS = 100;

/** How a CSV or TSV file is laid out. */
export interface Layout extends Dialect {
  header: CsvRecord;
}

interface Candidate extends Layout {
  /** The records of the sample below the header. */
  below: CsvRecord[];
  /** How many of the expected columns the header has. */
  matches: number;
}

const namesOf = ({ cells }: CsvRecord): string[] => cells.map((cell) => cell.trim());
const filledCount = ({ cells }: CsvRecord): number => cells.filter(isFilled).length;
const widthOf = ({ cells }: CsvRecord): number => cells.findLastIndex(isFilled) + 1;

async function sampleOf(file: string, delimiter: string): Promise<CsvRecord[]> {
  const sample: CsvRecord[] = [];
  for await (const record of recordsOf(file, { delimiter }))
    if (sample.push(record) === SAMPLE_RECORDS) break;
  return sample;
}

/**
 * The header is the first record with the most expected columns. If none is expected, it is the first record that
 * is not a title. A title has one filled cell, and is set apart by empty cells or by an empty line.
 */
function candidateOf(sample: CsvRecord[], delimiter: string, expected: readonly string[]): Candidate {
  const scores = sample.map((record) => expected.filter((name) => findName(namesOf(record), name)).length);
  const matches = Math.max(...scores);
  let at = scores.indexOf(matches);
  if (matches === 0) {
    const wide = sample.findIndex((record) => filledCount(record) > 1);
    const above = sample[wide - 1];
    const isPadded = sample.slice(0, wide).every(({ cells }) => cells.length > 1);
    if (above && (isPadded || sample[wide]!.line > above.line + 1) && filledCount(sample.at(-1)!) > 1)
      at = wide;
  }
  return { delimiter, header: sample[at]!, below: sample.slice(at + 1), matches };
}

/** Undefined for a file with nothing in it. `expected` names columns that may be there, to find the header by. */
export async function layoutOf(file: string, expected: readonly string[]): Promise<Layout | undefined> {
  const delimiters = /\.(tsv|tab)$/i.test(file) ? ["\t", ",", ";"] : DELIMITERS;
  const samples = await Promise.allSettled(delimiters.map((delimiter) => sampleOf(file, delimiter)));
  const candidates = samples.flatMap((sample, index) =>
    sample.status === "fulfilled" && sample.value.length > 0
      ? candidateOf(sample.value, delimiters[index]!, expected)
      : [],
  );
  // A header of one column does not show the delimiter, so it is the one that splits no row. Without a column to
  // go by, that header might be a title instead, and the rows that are too wide must be reported.
  const fits = ({ header, below, matches }: Candidate): number =>
    Number(matches > 0 && below.every((record) => widthOf(record) <= header.cells.length));
  const splitsAll = ({ below }: Candidate): number =>
    Number(below.length > 1 && below.every(({ cells }) => cells.length > 1));
  // A header such as `mood (happy|sad)` or `price (EUR, net)` holds another delimiter.
  const cutsBrackets = ({ header }: Candidate): number =>
    Number(
      header.cells.slice(0, -1).some((cell) => /[([][^)\]]*$/.test(cell)) &&
        header.cells.some((cell) => /^[^([]*[)\]]/.test(cell)),
    );
  const [best] = candidates.sort(
    (a, b) =>
      b.matches - a.matches ||
      cutsBrackets(a) - cutsBrackets(b) ||
      filledCount(b.header) - filledCount(a.header) ||
      fits(b) - fits(a) ||
      splitsAll(b) - splitsAll(a),
  );
  const failure = samples.find((sample) => sample.status === "rejected");
  if (failure && (!best || best.header.cells.length === 1) && !best?.matches) throw failure.reason;
  if (!best) return undefined;
  const { delimiter, header } = best;
  const padded = header.cells.length > 1 && header.cells.slice(1).every((cell) => cell.startsWith(" "));
  return { delimiter, header, padded };
}

/** The name of each column: the header's, or the caller's spelling of it. An unnamed column has "". */
export function columnsOf(file: string, { header }: Layout, required: readonly string[]): string[] {
  const names = namesOf(header);
  const twice = names.find((name, index) => name !== "" && names.indexOf(name) < index);
  if (twice) throw cannotRead(file, `the header on line ${header.line} has "${twice}" twice. Rename one.`);
  for (const column of required) {
    const found = findName(names, column);
    if (found === undefined) {
      const has = listed(names.filter(Boolean));
      throw cannotRead(
        file,
        `it has no single column "${column}". The header on line ${header.line} has ${has}.`,
      );
    }
    names[names.indexOf(found)] = column;
  }
  return names;
}

export async function* tableRows(
  file: string,
  layout: Layout,
  required: readonly string[],
): AsyncGenerator<Row> {
  const { header } = layout;
  const names = columnsOf(file, layout, required);
  // pandas and R leave the column of row numbers unnamed.
  if (names[0] === "") names[0] = "column 1";
  const aliases = names.filter((name) => !names.includes(name.toLowerCase()));
  const format = { decimalComma: layout.delimiter === ";" };
  const headerText = namesOf(header).join("\n");

  for await (const record of recordsOf(file, layout)) {
    const { line, cells } = record;
    // Files that were joined repeat their header.
    const repeats =
      names.length > 1 && cells[0] === header.cells[0] && namesOf(record).join("\n") === headerText;
    if (line <= header.line || repeats) continue;
    const stray = cells.findIndex((cell, index) => !names[index] && isFilled(cell));
    if (stray >= 0) {
      throw cannotRead(
        file,
        `line ${line} has a value in column ${stray + 1}, which the header on line ${header.line} does not name. ` +
          `Put quotation marks round a field that holds ${JSON.stringify(layout.delimiter)}, name the column, ` +
          `or remove line ${header.line} if it is a title.`,
      );
    }
    // Spreadsheets may leave out the empty cells at the end of a row.
    const row = Object.fromEntries(
      names.flatMap((name, index) => (name ? [[name, cells[index] ?? ""]] : [])),
    );
    for (const name of aliases) {
      Object.defineProperty(row, name.toLowerCase(), {
        value: row[name],
        writable: true,
        configurable: true,
      });
    }
    tableFormats.set(row, format);
    yield row;
  }
}
