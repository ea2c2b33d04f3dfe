import type { Json } from "../index";
import { isObject, refuse, type Encoded, sha256 } from "../internal";
import { openRows, type RowSettings } from "./rows";
import { shown, type Subject } from "./subject";

export interface Case<Args = unknown[], Value = unknown> {
  args: Args;
  /** The right result. With a metric, it is whatever that needs, or is left out. */
  expected?: Value;
}

/** A row of a file, whose columns are named for the parameters and for `expected`. */
export type CaseRow = Record<string, unknown> & { args?: undefined };

export type Cases<Each> = Iterable<Each> | AsyncIterable<Each>;

/** A case that fits the subject. */
export interface Prepared {
  given: Case;
  /** As the subject takes them. */
  values: unknown[];
  args: Encoded;
  expected?: Json;
  /** `expected` is a cell of a file, and no declared type has said what its text stands for. */
  untyped?: boolean;
}

/** A case that no model could pass would lower the figure silently, so it is refused. */
export async function prepareCases(
  subject: Subject,
  cases: Cases<unknown>,
  settings: RowSettings & { caller: string; noun: string },
): Promise<Prepared[]> {
  const { caller, noun, hasMetric, column } = settings;
  const prepared: Prepared[] = [];
  if (
    typeof cases === "object" &&
    (Symbol.iterator in Object(cases) || Symbol.asyncIterator in Object(cases))
  ) {
    const { items, caseOf } = await openRows(subject, cases, settings);
    for await (const item of items) {
      const place = `${caller}: ${noun} ${prepared.length + 1}`;
      if (!isObject(item)) refuse(place, "write it as { args: [...], expected }.");
      const isRow = !Array.isArray(item.args);
      const given = isRow ? await caseOf(item as CaseRow, place) : (item as object as Case);
      const fitted = subject.fitArguments(given.args, place);
      if (!hasMetric && !("expected" in given)) {
        const fix = isRow ? 'Name its column in the option "expected"' : "Add that";
        refuse(place, `it has no "${isRow ? column : "expected"}". ${fix}, or give a "metric".`);
      }
      const expected = hasMetric ? shown(given.expected) : subject.fitExpected(given.expected, place);
      prepared.push({ given, ...fitted, expected, untyped: isRow && !subject.signature });
    }
  }
  if (prepared.length === 0) refuse(caller, `give a list of at least one ${noun}.`);
  return prepared;
}

/** A case as a report has it. */
export function storedCase({ args: { json, media }, expected }: Prepared): {
  args: Json;
  media?: string;
  expected?: Json;
} {
  return { args: json, ...(media?.length && { media: sha256(JSON.stringify(media)) }), expected };
}
