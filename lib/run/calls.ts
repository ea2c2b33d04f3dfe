import { LlmethodError, messageOf, ToolError } from "../errors";
import { digest } from "../hash";
import { parseObject } from "../models/calls";
import type { Call, ToolMessage } from "../models/model";
import type { Pending } from "../people";
import { asJsonText } from "../schema/json";
import { stringifyInOrder, textInOrder } from "../schema/key-order";
import type { Encoded, Json } from "../schema/types";
import {
  checkCall,
  checkInject,
  encodeHookValue,
  encodeResult,
  noSuchTool,
  sentResult,
  toolFailure,
  type CheckedCall,
} from "../tool/call";
import { reportedJson, toolContent, type Tool, type ToolContext } from "../tool/tool";
import type { ToolSet } from "../tool/toolset";
import { enter } from "../views/ambient";
import { nest } from "../views/view";
import { CancelScope, SiblingFailed } from "./cancel";
import { callChain } from "./chain";
import { Pause, type ActiveRun, type Frame } from "./context";
import type { OpenCall, ToolCall } from "./middleware";
import { slotKey, type CallRecord } from "./state";

/** One call, from the model's text through the `tool` hooks to the message that answers it. */
class CallInProgress implements OpenCall {
  readonly id: string;
  readonly record: CallRecord;
  readonly cancel: CancelScope;
  name: string;
  failure: { error: unknown } | undefined;
  pending: Pending[] | undefined;
  result: Encoded | undefined;
  note: string | undefined;
  /** The newest check that passed. Its arguments as text show whether a user's hook has changed them in place. */
  #checked: CheckedCall | undefined;
  #checkedText: string | undefined;
  #began: number | undefined;

  /** `offered` has the names in the request that the call answers, if they were not just those of `tools`. */
  constructor(
    private readonly run: ActiveRun,
    private readonly tools: ToolSet,
    private readonly call: Call,
    key: string,
    private readonly offered?: readonly string[],
  ) {
    // A nested run may start over under its old id, and then only the same call may have the same id.
    this.id = `${run.id}-${key}${run.parent ? `-${digest(call.name + call.arguments)}` : ""}`;
    this.name = call.name;
    this.record = run.record(key);
    this.cancel = new CancelScope().follow(run.cancel);
  }

  get signal(): AbortSignal {
    return this.cancel.signal;
  }

  race<T>(work: T | PromiseLike<T>): Promise<T> {
    return this.cancel.race(work);
  }

  callback<T>(code: (context: ToolContext) => T | Promise<T>): Promise<T> {
    return this.run.callback((frame) => code(this.#contextIn(frame)));
  }

  async settle(): Promise<ToolMessage> {
    const { run, record, call } = this;
    try {
      if (record.result) return record.result;
      run.calls.set(this.id, this);
      const outcome = await this.#outcome();
      delete record.child;
      delete record.output;
      const result = (record.result = { role: "tool", callId: call.id, name: call.name, ...outcome });
      if (run.saves) await run.save();
      if (run.listeners.length > 0) {
        void this.#postStart(this.#checked?.args ?? call.arguments);
        await run.race(this.#postEnd(result.content, result.isError === true));
      }
      return result;
    } catch (error) {
      const paused = error instanceof Pause || undefined;
      if (this.#began !== undefined && !record.result)
        void this.#postEnd(paused ? "Paused." : messageOf(error), true, paused);
      throw error;
    } finally {
      run.calls.delete(this.id);
      this.cancel.end();
    }
  }

  async #outcome(): Promise<Pick<ToolMessage, "content" | "media" | "isError">> {
    const { run } = this;
    try {
      const value = await callChain(run, "tool", await this.#read(), (passed) => this.#execute(passed));
      if (this.pending) throw new Pause(this.pending);
      this.result = sentResult(this.#checked?.tool, encodeHookValue(value, this.result));
      const heard = toolContent(value, this.result);
      return this.note ? { ...heard, content: `${this.note}\n${heard.content}` } : heard;
    } catch (error) {
      run.cancel.check();
      if (this.pending) throw new Pause(this.pending);
      if (error instanceof ToolError) return { content: error.message || "The tool failed.", isError: true };
      const unexpected = this.failure && error === this.failure.error;
      throw unexpected ? toolFailure(this.#checked!.tool, error, run.inject) : error;
    }
  }

  /** The model's call, checked. A tool that a `request` hook made up is left for its `tool` hook to answer. */
  async #read(): Promise<ToolCall> {
    const { id, call, record } = this;
    const madeUp = this.offered?.includes(call.name) && !this.#find(call.name);
    try {
      const args =
        (madeUp && parseObject(call.arguments || "{}")) ||
        (await this.#check(call.name, call.arguments)).args;
      return { id, name: this.name, args };
    } catch (error) {
      if (!(error instanceof ToolError) || Object.keys(record).length === 0) throw error;
      const problem = `the signature of the tool "${call.name}" has changed since this state was saved, and the saved call no longer fits it`;
      throw new LlmethodError("setup", `${problem}. Resume it with the earlier code, or start again.`);
    }
  }

  check({ name, args }: ToolCall): CheckedCall | Promise<CheckedCall> {
    const known = this.#checked?.tool.name === name ? this.#checked : undefined;
    if (known?.args === args && !this.run.setup.hooksTools) return known;
    // Arguments that have been through JSON or `structuredClone` have lost the order of a `Map`.
    const text = textInOrder(asJsonText(args), args, known?.args);
    return known && this.#checkedText === text ? known : this.#check(name, text);
  }

  async #check(name: string, text: string): Promise<CheckedCall> {
    const { run } = this;
    const tool = this.#find(name);
    if (!tool) throw noSuchTool(name, this.offered ?? this.tools.names);
    const checked = await run.race(checkCall(tool, text));
    checkInject(tool, run.inject);
    this.name = tool.name;
    if (run.setup.hooksTools) this.#checkedText = stringifyInOrder(checked.args);
    return (this.#checked = checked);
  }

  #find(name: string): Tool | undefined {
    const { run, offered } = this;
    const own = this.tools.get(name);
    if (!offered) return own;
    if (!offered.includes(own?.name ?? name)) return undefined;
    const brought = (): Tool[] =>
      run.setup.chain.flatMap(({ middleware }) => middleware.tools?.(run.contextFor(middleware)) ?? []);
    return own ?? brought().find((tool) => tool.name === name);
  }

  /** The innermost step of the `tool` hooks. */
  async #execute(call: ToolCall): Promise<unknown> {
    const { run, record } = this;
    const { tool, args, values } = await this.check(call);
    this.cancel.check();
    if (record.misfit) throw new ToolError("This call ran, but its result could not be read.");
    if (run.listeners.length > 0) await run.race(this.#postStart(args));
    this.cancel.check();
    const { timeoutMs, delegate } = tool.parts;
    const deadline =
      timeoutMs === undefined ? undefined : new CancelScope().expire(timeoutMs, `the tool "${tool.name}"`);
    const cancel = deadline ? new CancelScope().follow(this.cancel).follow(deadline) : this.cancel;
    const frame: Frame = { run, cancel, open: true, call: this, delegate };
    let returned = false;
    try {
      const running = enter({ frame }, () => tool.parts.run(values, this.#contextIn(frame)));
      const value = await run.finish(deadline ? deadline.race(running) : running);
      if (this.pending) throw new Pause(this.pending);
      returned = true;
      const { json } = (this.result = encodeResult(tool, value));
      delete record.child;
      return value === undefined && json === null ? undefined : json;
    } catch (thrown) {
      // A person who approves a call again has been told that it may have run.
      if (returned && !tool.parts.readOnly && !record.needsApproval) record.misfit = true;
      if (cancel.stopped) await frame.nested;
      run.cancel.check();
      if (this.pending) throw new Pause(this.pending);
      if (thrown instanceof ToolError || run.shared.ownErrors.has(thrown)) throw thrown;
      this.cancel.check();
      this.failure = { error: deadline?.stopped ? deadline.reason : thrown };
      throw this.failure.error;
    } finally {
      frame.open = false;
      deadline?.end();
      if (deadline) cancel.end();
    }
  }

  #contextIn(frame: Frame): ToolContext {
    const { run, id: callId, name } = this;
    return {
      get signal() {
        return frame.cancel.signal;
      },
      callId,
      inject: run.inject,
      nest: (target) => nest(target, frame),
      progress(data) {
        if (frame.open) void run.post({ type: "progress", callId, name, data: reportedJson(data) });
      },
    };
  }

  #postStart(args: Json): Promise<void> | undefined {
    if (this.#began !== undefined) return undefined;
    this.#began = performance.now();
    return this.run.post({ type: "toolStart", callId: this.id, name: this.name, args });
  }

  #postEnd(result: string, isError: boolean, paused?: true): Promise<void> | undefined {
    const { id: callId, name } = this;
    const durationMs = performance.now() - this.#began!;
    return this.run.post({ type: "toolEnd", callId, name, result, isError, paused, durationMs });
  }
}

/**
 * Runs one call that a program makes in place of a model, once for each `key` in a run. It may pause the run.
 * Beside what a model would be told, it gives the result as JSON, unless that was recorded earlier.
 */
export async function callTool(
  run: ActiveRun,
  tools: ToolSet,
  call: Call,
  key: string,
): Promise<ToolMessage & { json?: Json }> {
  const open = new CallInProgress(run, tools, call, key);
  const message = await open.settle();
  return message.isError ? message : { ...message, json: open.result?.json };
}

/** Runs the calls of the newest reply together. The results keep the order of the calls. */
export async function runCalls(
  run: ActiveRun,
  tools: ToolSet,
  calls: readonly Call[],
): Promise<ToolMessage[]> {
  const { liveState: state } = run;
  const open = calls.map(
    (call, index) => new CallInProgress(run, tools, call, slotKey(state, index), state.offered),
  );
  const failures: unknown[] = [];
  const outcomes = await Promise.all(
    open.map((call) =>
      call.settle().catch((error: unknown) => {
        if (error instanceof Pause) return error;
        failures.push(error);
        for (const { cancel } of open) if (!cancel.ended) cancel.stop(new SiblingFailed());
        return undefined;
      }),
    ),
  );
  if (failures.length > 0) throw failures[0];
  const pauses = outcomes.filter((outcome) => outcome instanceof Pause);
  if (pauses.length > 0) throw new Pause(pauses.flatMap(({ pending }) => pending));
  return outcomes as ToolMessage[];
}
