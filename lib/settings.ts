import { LlmethodError, refuse } from "./errors";

export function refuseOption(place: string, key: string, known: readonly string[]): never {
  refuse(place, `there is no option "${key}". The options are ${known.join(", ")}.`);
}

/** Checks the settings of a function such as `files()`. A misspelt or senseless limit must not pass unnoticed. */
export function checkSettings(place: string, settings: object, known: readonly string[]): void {
  if (typeof settings !== "object" || settings === null) {
    throw new LlmethodError("setup", `${place} takes an object with any of ${known.join(", ")}.`);
  }
  for (const [key, value] of Object.entries(settings)) {
    if (!known.includes(key)) refuseOption(place, key, known);
    const isLimit = key === "timeoutMs" || key === "maxBytes";
    if (isLimit && value !== undefined && !(typeof value === "number" && value > 0 && value < 2 ** 31)) {
      refuse(place, `"${key}" must be a number above 0 and below 2 ** 31.`);
    }
  }
}

export function checkCounts(place: string, counts: Record<string, unknown>): void {
  for (const [key, count] of Object.entries(counts)) {
    if (!Number.isSafeInteger(count) || (count as number) < 1)
      refuse(place, `"${key}" must be a whole number of at least 1.`);
  }
}
