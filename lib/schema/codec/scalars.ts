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

/** The one value of a scalar shape's type that a string spells, such as 42 for "42". Undefined if none. */
export function coerce(shape: Shape, json: unknown): unknown {
  if (typeof json !== "string") return undefined;
  const text = json.trim();
  const lower = text.toLowerCase();
  switch (shape.kind) {
    case "number":
      return parseNumber(text);
    case "boolean":
      return lower === "true" ? true : lower === "false" ? false : undefined;
    case "null":
      return lower === "null" ? null : undefined;
    case "literal": {
      if (shape.literals!.has(text)) return text;
      const matches = [...shape.literals!].filter((literal) => String(literal).toLowerCase() === lower);
      return matches.length === 1 ? matches[0] : undefined;
    }
    default:
      return undefined;
  }
}
