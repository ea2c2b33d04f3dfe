import fs from "node:fs";
import { fingerprint } from "../cache/fingerprint";

/** Longer than the compiler's own wait, so that a build which it starts by itself comes first. */
const INTERVAL_MS = 500;

const timers = new Map<string | undefined, NodeJS.Timeout>();

/**
 * Makes a watching compiler build again for a change to files that it does not watch. It has no hook for that,
 * so those that `findStale` names get a new modification time. Each call replaces the last for its project.
 */
export function touchWhenStale(
  project: string | undefined,
  watched: string[],
  findStale: () => string[],
): void {
  clearInterval(timers.get(project));
  if (watched.length === 0) return;

  // Unknown at first, since a file may have been saved during the analysis.
  let last: string | undefined;
  const poll = (): void => {
    const now = watched.map((file) => fingerprint(file).hash).join();
    if (now === last) return;
    last = now;
    try {
      for (const file of findStale()) fs.utimesSync(file, new Date(), new Date());
    } catch (error) {
      console.error(`llmethod: schemas may be out of date until the next build. ${(error as Error).message}`);
    }
  };
  timers.set(project, setInterval(poll, INTERVAL_MS).unref());
}
