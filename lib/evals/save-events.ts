import type { Listener, RunEvent } from "../index";

export const EVENTS_VERSION = 1;

/** A listener that appends each event to `file` as a line of JSON, for `llmethod trace`. */
export function saveEvents(file: string): Listener {
  const fs = require("node:fs") as typeof import("node:fs");
  const path = require("node:path") as typeof import("node:path");
  const target = path.resolve(file);
  fs.mkdirSync(path.dirname(target), { recursive: true });
  // Written at once, so that a crash loses nothing. It holds conversations, so only its owner may read it.
  const save = (event: RunEvent): void =>
    fs.appendFileSync(target, `${JSON.stringify({ version: EVENTS_VERSION, ...event })}\n`, { mode: 0o600 });
  return Object.assign(save, { live: false });
}
