import fs from "node:fs";
import { ifPresent, PRIVATE_FILE } from "./system";

// A value is a `.json` file, replaced whole by a rename. Its expiry comes first, so it can be read without the rest.

export const VALUE_FILES = [".json"];

const HEAD_BYTES = 32;

export function readValue(base: string): string | undefined {
  const text = ifPresent(() => fs.readFileSync(`${base}.json`, "utf8"));
  if (!text) return undefined;
  const [expires, value] = JSON.parse(text) as [number, string];
  return expires > Date.now() ? value : undefined;
}

/** The caller holds the key's lock. */
export function writeValue(base: string, value: string, expires: number): void {
  fs.writeFileSync(`${base}.new`, JSON.stringify([expires, value]), { mode: PRIVATE_FILE });
  fs.renameSync(`${base}.new`, `${base}.json`);
}

/** 0 if there is no value. */
export function valueExpiry(base: string): number {
  const file = ifPresent(() => fs.openSync(`${base}.json`, "r"));
  if (file === undefined) return 0;
  try {
    const head = Buffer.alloc(HEAD_BYTES);
    fs.readSync(file, head);
    return parseInt(head.toString("latin1", 1)) || 0;
  } finally {
    fs.closeSync(file);
  }
}

export function deleteValue(base: string): void {
  for (const ending of [".json", ".new"]) fs.rmSync(base + ending, { force: true });
}
