import { detailsOf, LlmethodError, messageOf, ToolError } from "../errors";
import type { Call, ToolMessage } from "../models/model";
import { formatIssues } from "../schema";
import type { Json } from "../schema/types";
import { enter, type Frame } from "./ambient";
import { digest } from "./fingerprint";
import { Lifetime } from "./lifetime";
import { failure, prepare, shownArgs, type Outcome, type Ready, type Site } from "./prepare";
import { HandlerError, type Scope } from "./scope";
import { Pause, slotKey, type Slot } from "./state";
import { toolContent, type ToolContext } from "./tool";
import type { ToolSet } from "./toolset";

const DEFAULT_MAX_RESULT_CHARS = 100_000;

/** Asks a call to stop because its sibling failed. It is waited for all the same: its result must be kept. */
class Withdrawn extends LlmethodError {
  constructor() {
    super("aborted", "another call of the same reply failed.");
  }
}

/** One call on its way through the stages: prepare, execute, finish. */
class Attempt implements Site {
  readonly lifetime: Lifetime;
  readonly slot: Slot;
  readonly context: ToolContext;
  /** The result, whole and as JSON, if this attempt produced one. */
  value: Json | undefined;

  constructor(
    readonly scope: Scope,
    readonly call: Call,
    key: string,
  ) {
    const lifetime = (this.lifetime = new Lifetime().follow(scope.lifetime));
    // A nested run may start over under its old id, and then only the same call may have the same key.
    const mark = scope.parent ? `-${digest(call.name + call.arguments)}` : "";
    this.slot = scope.slot(key);
    this.context = {
      get signal() {
        return lifetime.signal;
      },
      callId: `${scope.state.id}-${key}${mark}`,
      inject: scope.options.inject,
    };
  }

  async settle(tools: ToolSet): Promise<ToolMessage> {
    const { scope, call } = this;
    try {
      if (this.slot.result) return this.slot.result;
      const prepared = await prepare(this, tools);
      const about = { callId: this.context.callId, name: call.name };
      this.lifetime.check();
      await scope.emit(() => ({
        type: "toolStart",
        ...about,
        args: "outcome" in prepared ? prepared.shown : shownArgs(prepared),
      }));
      const began = performance.now();
      const end = (result: string, isError: boolean) =>
        ({ type: "toolEnd", ...about, result, isError, durationMs: performance.now() - began }) as const;
      let outcome: Outcome;
      try {
        outcome = "outcome" in prepared ? prepared.outcome : await this.#execute(prepared);
      } catch (error) {
        if (scope.listeners.length > 0)
          void scope.post({ ...end(describe(error), true), ...(error instanceof Pause && { paused: true }) });
        throw error;
      }
      const result = this.#finish(outcome);
      if (scope.listeners.length > 0)
        await scope.lifetime.race(scope.post(end(result.content, result.isError === true)));
      return result;
    } finally {
      this.lifetime.end();
    }
  }

  async #execute({ tool, args, note }: Ready): Promise<Outcome> {
    const { scope, lifetime, context, slot } = this;
    const { timeoutMs, delegate } = tool.parts;
    const deadline = timeoutMs === undefined ? undefined : new Lifetime();
    if (deadline) {
      deadline.expire(timeoutMs!, `the tool "${tool.name}"`);
      lifetime.follow(deadline);
    }
    const frame: Frame = { scope, lifetime, open: true, callId: context.callId, delegate, slot };
    try {
      lifetime.check();
      const running = enter({ frame }, () => tool.parts.run(args, context));
      const work = deadline ? deadline.race(running) : running;
      const value = await scope.lifetime.race(work).catch((error: unknown) => {
        if (scope.lifetime.reason instanceof Withdrawn) return scope.root.lifetime.race(work);
        throw error;
      });
      if (frame.pending) throw new Pause(frame.pending);
      const encoded = tool.result.encode(value);
      if (!encoded.ok)
        throw new Error(`its result does not fit the declared type:\n${formatIssues(encoded.issues)}`);
      const outcome = { ...toolContent(value, encoded.value), json: encoded.value.json };
      return note ? { ...outcome, content: `${note}\n${outcome.content}` } : outcome;
    } catch (error) {
      if (lifetime.stopped) await frame.nested;
      scope.lifetime.check();
      if (frame.pending) throw new Pause(frame.pending);
      if (error instanceof ToolError) return failure(error.message || "The tool failed.");
      if (!deadline?.stopped) lifetime.check();
      const ours = error instanceof LlmethodError;
      // A model that can decline has an honest way on. One that cannot would make a value up.
      if (scope.options.canDecline && !(ours && error.code === "setup"))
        return failure(`Error: ${messageOf(error)}`);
      deadline?.check();
      const message = `the tool "${tool.name}" failed: ${messageOf(error)}`;
      const fix =
        context.inject === undefined && /of undefined/.test(message)
          ? 'If it reads ToolContext.inject, pass the "inject" option: this run has none.'
          : "To let the model hear of it and go on, throw a ToolError.";
      throw ours
        ? new LlmethodError(error.code, message, { ...detailsOf(error), cause: error })
        : new LlmethodError("tool", `${message}\n${fix}`, {
            cause: error,
          });
    } finally {
      frame.open = false;
      deadline?.end();
    }
  }

  #finish({ json, ...outcome }: Outcome): ToolMessage {
    this.value = json;
    const { call, scope } = this;
    const limit = scope.options.maxToolResultChars ?? DEFAULT_MAX_RESULT_CHARS;
    let { content } = outcome;
    if (content.length > limit) {
      const kept = content.slice(0, limit).replace(/[\ud800-\udbff]$/, "");
      content = `${kept}\n[Cut off: this is the first ${kept.length} of ${content.length} characters.]`;
    }
    delete this.slot.child;
    return (this.slot.result = { role: "tool", callId: call.id, name: call.name, ...outcome, content });
  }
}

function describe(error: unknown): string {
  if (error instanceof Pause) return "Paused.";
  return messageOf(error instanceof HandlerError ? error.error : error);
}

/**
 * Checks, confirms and runs one call, once for each `key` in a run, and gives what a model would be told.
 * It may pause the run.
 */
export function callTool(scope: Scope, tools: ToolSet, call: Call, key: string): Promise<ToolMessage> {
  return new Attempt(scope, call, key).settle(tools);
}

/** `callTool` for a program in place of a model: the result is JSON, and is not cut. `key` must be new. */
export async function callToolForValue(
  scope: Scope,
  tools: ToolSet,
  call: Call,
  key: string,
): Promise<{ value?: Json } | { error: string }> {
  const attempt = new Attempt(scope, call, key);
  const { isError, content } = await attempt.settle(tools);
  return isError ? { error: content } : { value: attempt.value };
}

/** Runs the calls of the newest reply together. Results keep the order of the calls. */
export async function runCalls(scope: Scope, tools: ToolSet, calls: readonly Call[]): Promise<ToolMessage[]> {
  const attempts = calls.map((call, index) => new Attempt(scope, call, slotKey(scope.state, index)));
  const failures: unknown[] = [];
  const outcomes = await Promise.all(
    attempts.map((attempt) =>
      attempt.settle(tools).catch((error: unknown) => {
        if (error instanceof Pause) return error;
        failures.push(error);
        for (const sibling of attempts) sibling.lifetime.stop(new Withdrawn());
        return undefined;
      }),
    ),
  );
  if (failures.length > 0) throw failures[0];
  const pending = outcomes.flatMap((outcome) => (outcome instanceof Pause ? outcome.pending : []));
  if (pending.length > 0) throw new Pause(pending);
  return outcomes as ToolMessage[];
}
