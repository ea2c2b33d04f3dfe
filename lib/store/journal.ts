// A journal is a list of lines, each the JSON of the changes since the line before. A message is written once,
// so a long run costs no more to save than it has added.
import type { State } from "../run/state";

/** What a journal adds up to: a run's state, and whatever else its writer keeps beside that. */
export interface Progress {
  state?: State;
}

type Path = (string | number)[];
/** Without a value, the key is deleted. */
type Change = [path: Path, value?: unknown];
type Node = Record<string | number, unknown>;

/** Two JSON values are compared without being serialised, since an unchanged string is then cheap. */
function compare(saved: Node, live: Node, path: Path, changes: Change[]): void {
  for (const key in saved) if (live[key] === undefined) changes.push([[...path, key]]);
  for (const key in live) {
    const [was, now] = [saved[key], live[key]];
    if (now === was || now === undefined) continue;
    const at = [...path, key];
    const alike =
      typeof was === "object" &&
      typeof now === "object" &&
      was &&
      now &&
      Array.isArray(was) === Array.isArray(now);
    const isState = path.at(-1) === "state" || path.at(-1) === "child";
    if (!alike || (Array.isArray(was) && was.length > (now as unknown[]).length)) changes.push([at, now]);
    else if (isState && key === "messages" && !path.includes("memory")) {
      // A state's messages are append-only, so those that were saved need no second look.
      const messages = now as unknown[];
      for (let index = (was as unknown[]).length; index < messages.length; index++)
        changes.push([[...at, index], messages[index]]);
    } else if (Object.hasOwn(now, "__proto__") || Object.hasOwn(was, "__proto__")) {
      if (JSON.stringify(was) !== JSON.stringify(now)) changes.push([at, now]);
    } else compare(was as Node, now as Node, at, changes);
  }
}

function apply<P extends Progress>(progress: P, line: string): P {
  for (const change of JSON.parse(line) as Change[]) {
    const [path, value] = change;
    const key = path.pop()!;
    const node = path.reduce((outer, step) => outer[step] as Node, progress as Node);
    if (change.length > 1) node[key] = value;
    else delete node[key];
  }
  return progress;
}

export function progressOf<P extends Progress>(lines: readonly string[]): P {
  return lines.reduce(apply, {} as P);
}

/** Writes the lines of one journal, after those that it has already. */
export class Journal {
  readonly #saved: Progress;
  #length: number;

  constructor(lines: readonly string[] = []) {
    this.#saved = progressOf(lines);
    this.#length = lines.length;
  }

  /** The line that brings the journal up to `live`, and its place. Undefined if nothing has changed. */
  next(live: Progress): { line: string; index: number } | undefined {
    const changes: Change[] = [];
    compare(this.#saved as Node, live as Node, [], changes);
    if (changes.length === 0) return undefined;
    const line = JSON.stringify(changes);
    apply(this.#saved, line);
    return { line, index: this.#length++ };
  }
}
