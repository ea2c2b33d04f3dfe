import { LlmethodError, noUsage } from "../errors";
import type { Message, Source, Usage } from "../models/model";
import { aborted } from "../run/cancel";
import type { Controls } from "../run/context";
import type { RunEvent } from "../events";
import type { State } from "../run/state";
import type { DeepPartial } from "../schema/types";
import { runEndings } from "../views/loan";
import { Channel } from "./channel";
import { partials } from "./partials";
import { respond } from "./response";

/** A promise of a result that can also be watched and stopped. Subscribe before the first `await`. */
export interface Run<T> extends Promise<T> {
  /** How the analyser knows this type. Never set. */
  readonly "~llmethod"?: "run";
  /** With a `store`, `resume` takes this in place of a state. */
  readonly id: string;
  /** Growing snapshots, which end with the result. A slow reader skips to the latest. Leaving early aborts. */
  partials(): AsyncIterable<DeepPartial<T>>;
  /** The events of this run and its nested ones. Leaving early aborts. */
  events(): AsyncIterable<RunEvent>;
  /** Adds a user message before the next request. It throws if the model has given its final answer. */
  send(text: string): void;
  abort(reason?: unknown): void;
  /** Streams the result to a browser, for `readRun`. A closed connection aborts. */
  toResponse(): Response;
  /** Tokens so far, nested calls included. */
  readonly usage: Usage;
  /** The conversation so far. */
  readonly messages: Message[];
  /** The pages that the model has cited so far, nested calls included. */
  readonly sources: Source[];
  /** A snapshot that `resume` takes. */
  readonly state: State;
}

/** Adds the members of a `Run` to the promise of its outcome. `id` is for a run that is still being loaded. */
export function runHandle<T>(controls: Controls, outcome: Promise<unknown>, id?: string): Run<T> {
  const abort = (reason?: unknown): void => {
    // Whoever aborts knows of the failure, and need not also catch it.
    outcome.catch(() => undefined);
    controls.cancel.stop(aborted(reason));
  };
  runEndings.set(outcome, (listener) => controls.cancel.onEnd(listener));
  Object.defineProperties(outcome, {
    id: { get: () => id ?? controls.run!.id },
    usage: { get: () => controls.run?.usage ?? noUsage() },
    messages: { get: () => controls.run?.messages ?? [] },
    sources: { get: () => [...(controls.run?.liveState.sources ?? [])] },
    state: { get: () => controls.run?.state },
  });
  return Object.assign(outcome, {
    abort,
    partials: () => partials(controls, outcome).read(abort),
    toResponse: () => respond(controls, outcome, abort),
    send(text: string) {
      if (typeof text !== "string" || text.trim() === "")
        throw new LlmethodError("setup", "run.send takes the text of a message.");
      if (controls.cancel.ended || controls.cancel.stopped || controls.run?.conversation.answered)
        throw new LlmethodError("setup", "run.send: the run is over, so no model would read this message.");
      controls.inbox.push(text);
    },
    events() {
      const channel = new Channel<RunEvent>();
      let over = false;
      controls.listeners.push((event) => {
        over = event.type === "runEnd" && event.runId === controls.run!.id;
        channel.push(event);
      });
      channel.endWith(outcome);
      return channel.read(() => over || abort());
    },
  }) as unknown as Run<T>;
}
