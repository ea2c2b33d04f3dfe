import type { Progress } from "./format";

// A journal is a list of lines, each the JSON of the changes since the line before. A message is written once,
// so a long run costs no more to save than it has added.

type Path = (string | number)[];
/** Without a value, the key is deleted. */
type Change = [path: Path, value?: unknown];
type Node = Record<string | number, unknown>;
type Level = "progress" | "state" | "slots" | "slot";

function levelOf(key: string, outer: Level): Level | undefined {
  if (outer === "slots") return "slot";
  if (key === "state" || key === "child") return "state";
  return key === "slots" ? "slots" : undefined;
}

/** Relies on `State`: messages are only appended, and arguments and the fields of a slot are set once. */
function compare(saved: Node, live: Node, level: Level, path: Path, changes: Change[]): void {
  for (const key in saved) if (live[key] === undefined) changes.push([[...path, key]]);
  for (const key in live) {
    const [was, now] = [saved[key], live[key]];
    const inner = levelOf(key, level);
    if (now === was || now === undefined) continue;
    if (was === undefined) changes.push([[...path, key], now]);
    else if (inner) compare(was as Node, now as Node, inner, [...path, key], changes);
    else if (key === "messages") {
      const messages = now as unknown[];
      for (let index = (was as unknown[]).length; index < messages.length; index++) {
        changes.push([[...path, key, index], messages[index]]);
      }
    } else if (level === "state" && key !== "args" && JSON.stringify(was) !== JSON.stringify(now)) {
      changes.push([[...path, key], now]);
    }
  }
}

function apply(progress: Progress, line: string): Progress {
  for (const change of JSON.parse(line) as Change[]) {
    const [path, value] = change;
    const key = path.pop()!;
    const node = path.reduce((outer, step) => outer[step] as Node, progress as Node);
    if (change.length > 1) node[key] = value;
    else delete node[key];
  }
  return progress;
}

export function progressOf(lines: readonly string[]): Progress {
  return lines.reduce(apply, {});
}

/** Writes the lines of one journal. */
export class Journal {
  readonly #saved: Progress = {};
  #length = 0;

  /** The line that brings the journal up to `live`, and its place. Undefined if nothing has changed. */
  next(live: Progress): { line: string; index: number } | undefined {
    const changes: Change[] = [];
    compare(this.#saved as Node, live as Node, "progress", [], changes);
    if (changes.length === 0) return undefined;
    const line = JSON.stringify(changes);
    apply(this.#saved, line);
    return { line, index: this.#length++ };
  }
}
