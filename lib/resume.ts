import { reviveMethod } from "./decorators/method";
import { LlmethodError } from "./errors";
import { configured } from "./options/configure";
import type { Layer, Options } from "./options/options";
import { checkOptions, mergeOptions } from "./options/table";
import { unwrap } from "./options/with-options";
import { Controls } from "./run/context";
import type { State } from "./run/state";
import { launch } from "./start";
import { loadState, readState } from "./store/saved-runs";
import { runHandle, type Run } from "./stream/run";
import { reviveTask } from "./task";
import { failedJob, place, type Job, type Placed } from "./place";

/** Makes the job of a saved run again. `target` and `layers` are the caller's. */
type Reviver = (target: object | string | null, state: State, layers: readonly Layer[]) => Job;

/** By `State.kind`. A leaf adds its own kind as it loads. */
export const revivers = new Map<string, Reviver>([
  ["method", reviveMethod],
  ["task", reviveTask],
]);

/**
 * Carries on a run that paused or failed, in any process. `saved` is its state or, with a `store`, its id.
 * `answers` are keyed by the ids in `error.pending`. For a `task` or `runScript`, `instance` is null; for
 * `evaluate`, it is what that was given. Calls that had finished do not run again.
 */
export function resume<T = unknown>(
  instance: object | string | null,
  saved: State | string | undefined,
  answers: Record<string, unknown> = {},
  options: Options = {},
): Run<T> {
  const given = Object.keys(options).length > 0 ? [checkOptions(options, "resume")] : [];
  return resumeRun(instance, saved, answers, given, true);
}

/** `resume` with checked options. A fault in the state or the answers fails the run. See `Resumption` for `claims`. */
export function resumeRun<T>(
  target: object | string | null,
  saved: unknown,
  answers: Record<string, unknown>,
  given: readonly Layer[],
  claims: boolean,
): Run<T> {
  const receiver = target && typeof target !== "string" ? unwrap(target) : undefined;
  const layers = [...(receiver?.layers ?? []), ...given];
  const controls = new Controls();
  const failed = (error: unknown): Promise<unknown> => launch({ job: failedJob("resume", error) }, controls);

  function carryOn(stored: unknown): Promise<unknown> {
    let state: State;
    let placed: Placed;
    try {
      state = loadState(stored);
      checkAnswers(answers, state);
      const revive = revivers.get(state.kind);
      if (!revive)
        throw new LlmethodError(
          "setup",
          `this state is of a ${state.kind}. Import llmethod/${state.kind} before you resume it.`,
        );
      placed = place(revive(receiver?.instance ?? target, state, layers), receiver, true);
    } catch (error) {
      return failed(error);
    }
    return launch(
      placed,
      controls,
      placed.job.kind === state.kind ? { state, answers: { ...answers }, claims } : undefined,
    );
  }

  if (typeof saved !== "string" || saved.startsWith("{")) return runHandle(controls, carryOn(saved));
  return runHandle(controls, stateOfRun(saved, layers).then(carryOn, failed), saved);
}

async function stateOfRun(id: string, layers: readonly Layer[]): Promise<State> {
  const { store } = mergeOptions([...configured(), ...layers]);
  if (!store)
    throw new LlmethodError("setup", 'to resume a run by its id, pass the "store" that it was saved in.');
  const state = await readState(store, id);
  if (!state) throw new LlmethodError("setup", "the store has no run with this id.");
  return state;
}

function checkAnswers(answers: unknown, { id }: State): void {
  if (typeof answers !== "object" || answers === null)
    throw new LlmethodError(
      "setup",
      "the answers must be an object such as { [error.pending[0].id]: true }.",
    );
  const stray = Object.keys(answers).find((key) => !key.startsWith(id));
  if (stray !== undefined)
    throw new LlmethodError(
      "setup",
      `"${stray}" is not an id of this run. Key each answer by the id of an entry in error.pending.`,
    );
}
