import type { Middleware, Store } from "../index";
import { outside, readRun, resumeRun, type ActiveRun } from "../internal";
import { hashOf } from "./hash";
import type { SavedJob, SavedRow } from "./saved";

/**
 * For a row of a method that a subclass overrides with code of its own. That code's place cannot be saved, so it runs
 * again, and each call that it had made before carries on from its saved run.
 */
export function carryingOn(row: SavedRow, saved: SavedJob, store: Store): Middleware {
  const counts = new Map<string, number>();
  return {
    outermost: true,
    async run(args, next, context) {
      const run = context as ActiveRun;
      if (run.parent || run.resumed) return next(args);
      const call = hashOf([run.method, run.job.args]);
      counts.set(call, (counts.get(call) ?? 0) + 1);
      const key = `${call}-${counts.get(call)}`;
      const id = row.runs?.[key];
      const state = id && (await readRun(store, id)).progress.state;
      if (state) return outside(() => resumeRun(run.instance!, state, {}, run.job.layers, true));
      row.runs = { ...row.runs, [key]: run.id };
      await saved.saveRow(row);
      return next(args);
    },
  };
}
