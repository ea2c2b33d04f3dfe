import { noUsage } from "../errors";
import type { Message, Usage } from "../models/model";
import type { DeepPartial } from "../schema/types";
import { currentFrame } from "./ambient";
import { Channel } from "./channel";
import { drive } from "./drive";
import type { RunEvent } from "./events";
import type { Job } from "./job";
import { aborted } from "./lifetime";
import { respond } from "./response";
import { Scope, type Start } from "./scope";
import { history, type State } from "./state";
import { partials } from "./streams";

/** A promise of a result that can also be watched and stopped. Subscribe before the first `await`. */
export interface Run<T> extends Promise<T> {
  /** How the analyser knows this type. Never set. */
  readonly "~llmethod"?: "run";
  /** Growing snapshots, which end with the result. A slow reader skips to the latest. Leaving early aborts. */
  partials(): AsyncIterable<DeepPartial<T>>;
  /** The events of this run and its nested ones. Leaving early aborts. */
  events(): AsyncIterable<RunEvent>;
  abort(reason?: unknown): void;
  /** Streams the result to a browser, for `readRun`. A closed connection aborts. */
  toResponse(): Response;
  /** Tokens so far, nested calls included. */
  readonly usage: Usage;
  /** The conversation so far. */
  readonly messages: Message[];
}

const scopes = new WeakMap<object, Scope>();

/** The live state of a run, for whoever saves it from a listener. */
export function stateOf(run: Run<unknown>): State | undefined {
  return scopes.get(run)?.state;
}

/** Starts a job, nested in the tool that is running, if any. `startRun` adds the means to watch it. */
export function startJob(job: Job): Promise<unknown> {
  return drive(new Scope(job, { frame: currentFrame() }));
}

export function startRun<T>(job: Job, start: Omit<Start, "frame"> = {}): Run<T> {
  const scope = new Scope(job, { ...start, frame: currentFrame() });
  scope.lifetime.exposed = true;
  const outcome = drive(scope);
  const abort = (reason?: unknown): void => {
    // Whoever aborts knows of the failure, and need not also catch it.
    run.catch(() => undefined);
    scope.lifetime.stop(aborted(reason));
  };
  const run = outcome as Run<T>;
  scopes.set(run, scope);
  Object.defineProperties(run, {
    usage: { get: () => ({ ...noUsage(), ...scope.state.usage }) },
    messages: { get: () => history(scope.state) },
  });
  return Object.assign(run, {
    abort,
    partials: () => partials(scope, outcome).read(abort) as AsyncIterable<DeepPartial<T>>,
    toResponse: () => respond(scope, outcome, abort),
    events() {
      const channel = new Channel<RunEvent>();
      let over = false;
      scope.listeners.push((event) => {
        over = event.type === "runEnd" && event.runId === scope.state.id;
        channel.push(event);
      });
      channel.endWith(outcome);
      return channel.read(() => over || abort());
    },
  });
}
