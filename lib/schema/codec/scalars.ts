import { parseNumber } from "../reply/parser";
import type { Shape } from "./shape";

const ISO_DATE =
  /^(\d{4}|[+-]\d{6})-(\d\d)-(\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(?:Z|([+-]\d\d):?(\d\d)?))?$/i;

/** A date alone is midnight UTC, as in JavaScript. A time with no zone has many readings, so it has none. */
export function parseDate(text: string): Date | undefined {
  const [, year, month, day, time = "00:00", zoneHours, zoneMinutes = "00"] = ISO_DATE.exec(text) ?? [];
  if (!year) return undefined;
  // `Date` would turn 30 February into a day in March. The calendar repeats every 400 years.
  const days = new Date(Date.UTC(2000 + (Number(year) % 400), Number(month), 0)).getUTCDate();
  const date = new Date(`${year}-${month}-${day}T${time}${zoneHours ? `${zoneHours}:${zoneMinutes}` : "Z"}`);
  return Number(day) > days || Number.isNaN(date.getTime()) ? undefined : date;
}

export function parseBigint(text: string): bigint | undefined {
  // Parsing takes more than linear time, hence the limit.
  return /^-?\d{1,10000}$/.test(text) ? BigInt(text) : undefined;
}

/** "1,234" is not here, since in much of the world it is a little over one. */
const GROUPED_DIGITS = /^-?[1-9]\d{0,2}(?:(?:,\d{3})+\.\d+|(?:,\d{3}){2,})$/;
const BOOLEANS = new Map(Object.entries({ true: true, false: false, yes: true, no: false }));

export function stripQuotes(text: string): string {
  return /^(["'`]|\*\*)(.*)\1$/.exec(text)?.[2] ?? text;
}

/** The same for "NOT_SPAM", "not spam" and "**Not-spam**". Between digits a sign may matter, so it stays. */
function foldLabel(label: string): string {
  return stripQuotes(label)
    .toLowerCase()
    .replace(/(?<=[a-z])[_-](?=[a-z])/g, " ");
}

/** The one value of a scalar shape's type that a string spells, such as 42 for "42". Undefined if none. */
export function coerce(shape: Shape, json: unknown): unknown {
  if (typeof json !== "string") return undefined;
  const text = json.trim();
  const lower = text.toLowerCase();
  switch (shape.kind) {
    case "number":
      return parseNumber(GROUPED_DIGITS.test(text) ? text.replaceAll(",", "") : text);
    case "boolean":
      return BOOLEANS.get(lower);
    case "null":
      return lower === "null" ? null : undefined;
    case "literal": {
      if (shape.literals!.has(text)) return text;
      const literals = [...shape.literals!];
      const alike = literals.filter((literal) => String(literal).toLowerCase() === lower);
      const folded = foldLabel(text);
      const matches =
        alike.length > 0 ? alike : literals.filter((literal) => foldLabel(String(literal)) === folded);
      return matches.length === 1 ? matches[0] : undefined;
    }
    default:
      return undefined;
  }
}
