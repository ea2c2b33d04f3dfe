export const DEFAULT_MAX_RESULT_CHARS = 100_000;

export interface CompactSettings {
  /** Compact when a request would pass this many tokens. Default: four fifths of the model's window. */
  atTokens?: number;
  /** How many of the newest rounds stay whole, if they fit. Default: an eighth of the budget, and at least 2. */
  keep?: number;
}

export interface CompactOptions {
  /** Keeps requests within the model's window, with previews, `recall` and summaries. Default true. */
  compact?: boolean | CompactSettings;
  /** The model sees only this much of a tool's result, and can recall the rest. Default 100,000. */
  maxToolResultChars?: number;
}

export function settingsOf({ compact }: CompactOptions): CompactSettings {
  return typeof compact === "object" ? compact : {};
}

export function isCompactOption(value: unknown): boolean {
  if (typeof value !== "object") return typeof value === "boolean";
  return Object.entries(value!).every(
    ([key, count]) =>
      ["atTokens", "keep"].includes(key) &&
      (count === undefined || (Number.isFinite(count) && (count as number) >= 1)),
  );
}
