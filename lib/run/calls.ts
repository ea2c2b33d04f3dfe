import { accepted } from "../accepted";
import { detailsOf, LlmethodError, messageOf, ToolError } from "../errors";
import { digest } from "../hash";
import { parseObject } from "../models/calls";
import type { Call, ToolMessage } from "../models/model";
import { formatIssues } from "../schema";
import { asJson, copyJson } from "../schema/json";
import type { Encoded, Json, JsonObject } from "../schema/types";
import { encodeAnything, toolContent, type Tool, type ToolContext } from "../tool/tool";
import type { ToolSet } from "../tool/toolset";
import { enter } from "../views/ambient";
import { nest } from "../views/view";
import { CancelScope, SiblingFailed } from "./cancel";
import { callChain } from "./chain";
import { Pause, type ActiveRun, type Frame } from "./context";
import type { CheckedCall, OpenCall, ToolCall } from "./middleware";
import { slotKey, type CallRecord, type Pending } from "./state";

type Outcome = Pick<ToolMessage, "content" | "media" | "isError">;

/** One call, from the model's text through the `tool` hooks to the message that answers it. */
class CallInProgress implements OpenCall {
  readonly id: string;
  readonly record: CallRecord;
  readonly cancel: CancelScope;
  failure: { error: unknown } | undefined;
  pending: Pending[] | undefined;
  result: Encoded | undefined;
  note: string | undefined;
  replays: boolean;
  /** The newest check that passed, and its arguments as text, which shows any later change. */
  #checked: (CheckedCall & { text: string }) | undefined;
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
    const mark = run.parent ? `-${digest(call.name + call.arguments)}` : "";
    this.id = `${run.id}-${key}${mark}`;
    this.record = run.record(key);
    this.replays = this.record.output !== undefined;
    this.cancel = new CancelScope().follow(run.cancel);
  }

  get name(): string {
    return this.#checked?.tool.name ?? this.call.name;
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
      await run.save();
      if (run.listeners.length > 0) {
        if (this.#began === undefined) void this.#start(this.#checked?.args ?? call.arguments);
        await run.race(this.#end(result.content, result.isError === true));
      }
      return result;
    } catch (error) {
      const paused = error instanceof Pause;
      if (this.#began !== undefined && !record.result)
        void this.#end(paused ? "Paused." : messageOf(error), true, paused || undefined);
      throw error;
    } finally {
      run.calls.delete(this.id);
      this.cancel.end();
    }
  }

  async #outcome(): Promise<Outcome> {
    const { run, id } = this;
    try {
      const value = await callChain(run, "tool", { id, ...(await this.#read()) }, (passed) =>
        this.#execute(passed),
      );
      if (this.pending) throw new Pause(this.pending);
      const encoded = (this.result = this.#encode(value));
      const heard = toolContent(value, encoded);
      return this.note ? { ...heard, content: `${this.note}\n${heard.content}` } : heard;
    } catch (error) {
      if (error instanceof ToolError && !this.pending && !run.cancel.stopped)
        return { content: error.message || "The tool failed.", isError: true };
      run.cancel.check();
      if (this.pending) throw new Pause(this.pending);
      const unexpected = this.failure && error === this.failure.error;
      throw unexpected ? toolFailure(run, this.#checked!.tool, error) : error;
    }
  }

  /** The model's call, checked. A tool that a `request` hook made up is left for its `tool` hook to answer. */
  async #read(): Promise<Omit<ToolCall, "id">> {
    const { run, call, record } = this;
    try {
      const handled = this.offered?.includes(call.name) && !this.#find(call.name);
      const args = handled ? parseObject(call.arguments || "{}") : undefined;
      if (args) return { name: call.name, args };
      const checked = await this.#check(call.name, call.arguments);
      return { name: checked.tool.name, args: checked.args };
    } catch (error) {
      if (!(error instanceof ToolError)) throw error;
      if (run.replies.newest) run.replies.wrong.push(run.replies.newest);
      if (!record.needsApproval && !record.child) throw error;
      const problem = `the signature of the tool "${call.name}" has changed since this state was saved, and the saved call no longer fits it`;
      throw new LlmethodError("setup", `${problem}. Resume it with the earlier code, or start again.`);
    }
  }

  async check({ name, args }: ToolCall): Promise<CheckedCall> {
    const text = JSON.stringify(args, (_, part: unknown) => (typeof part === "bigint" ? String(part) : part));
    const known = this.#checked;
    return known?.tool.name === name && known.text === text ? known : this.#check(name, text);
  }

  async #check(name: string, text: string): Promise<CheckedCall> {
    const tool = this.#find(name);
    if (!tool) {
      const names = (this.offered ?? this.tools.names).join(", ");
      throw new ToolError(
        `There is no tool "${name}". ${names ? `The tools are: ${names}.` : "There are no tools."}`,
      );
    }
    const read = await this.run.race(tool.parts.arguments.read(text));
    if (!read.ok)
      throw new ToolError(
        `The tool did not run. Call it again with these mended:\n${formatIssues(read.issues)}`,
      );
    checkInject(this.run, tool);
    const args = accepted(tool.parts.arguments.encode(read.value), `the arguments of "${tool.name}"`)
      .json as JsonObject;
    this.#checked = { tool, args, values: read.value, text: JSON.stringify(args) };
    return this.#checked;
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
    const { run } = this;
    const { tool, args, values } = await this.check(call);
    this.cancel.check();
    if (run.listeners.length > 0 && this.#began === undefined) await run.race(this.#start(args));
    this.cancel.check();
    const hooked = run.setup.chain.some(({ user, middleware }) => user && middleware.tool);
    const mark = hooked ? digest(JSON.stringify([tool.name, args])) : "";
    const earlier = this.replays && this.record.output?.call === mark ? this.record.output : undefined;
    this.replays = false;
    delete this.record.output;
    if (earlier) return (this.result = (this.record.output = earlier).value)?.json;
    const { timeoutMs, delegate } = tool.parts;
    const deadline = timeoutMs === undefined ? undefined : new CancelScope();
    deadline?.expire(timeoutMs!, `the tool "${tool.name}"`);
    const cancel = deadline ? new CancelScope().follow(this.cancel).follow(deadline) : this.cancel;
    const frame: Frame = { run, cancel, open: true, call: this, delegate };
    try {
      const running = enter({ frame }, () => tool.parts.run(values, this.#contextIn(frame)));
      const value = await run.finish(deadline ? deadline.race(running) : running);
      if (this.pending) throw new Pause(this.pending);
      const encoded = tool.result.encode(value);
      if (!encoded.ok)
        throw new Error(`its result does not fit the declared type:\n${formatIssues(encoded.issues)}`);
      this.result = encoded.value;
      delete this.record.child;
      const given = value === undefined && encoded.value.json === null ? undefined : encoded.value;
      if (hooked) {
        // A hook may yet fail, and the tool must not run again for that.
        this.record.output = copyJson({ call: mark, value: given });
        await run.save();
      }
      return given?.json;
    } catch (thrown) {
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
    const { run, id, call } = this;
    return {
      get signal() {
        return frame.cancel.signal;
      },
      callId: id,
      inject: run.inject,
      nest: (target) => nest(target, frame),
      progress(data) {
        if (frame.open)
          void run.post({ type: "progress", callId: id, name: call.name, data: asJson(data ?? null) });
      },
    };
  }

  /** What the hooks resolved to, as JSON. If they changed it, it keeps the attachments while it still mentions them. */
  #encode(value: unknown): Encoded {
    const { result } = this;
    if (result && result.json === (value ?? null)) return result;
    const encoded = accepted(encodeAnything(value), "the value of a middleware's tool hook");
    const mentioned = result?.media?.every((_, index) =>
      JSON.stringify(encoded.json).includes(`[attachment ${index + 1}]`),
    );
    return mentioned && !encoded.media ? { ...encoded, media: result!.media } : encoded;
  }

  #start(args: Json): Promise<void> | undefined {
    this.#began = performance.now();
    return this.run.post({ type: "toolStart", callId: this.id, name: this.name, args });
  }

  #end(result: string, isError: boolean, paused?: true): Promise<void> | undefined {
    const about = { callId: this.id, name: this.name };
    return this.run.post({
      type: "toolEnd",
      ...about,
      result,
      isError,
      paused,
      durationMs: performance.now() - this.#began!,
    });
  }
}

/** A tool that got `undefined` for, say, the user's id might answer with every user's data. */
export function checkInject({ inject }: ActiveRun, { name, parts }: Tool): void {
  const missing =
    inject === undefined ? [] : (parts.injects?.filter((key) => !(key in Object(inject))) ?? []);
  if (missing.length === 0) return;
  const needed = missing.map((key) => `"${key}"`).join(" and ");
  throw new LlmethodError(
    "setup",
    `the tool "${name}" needs ${needed} in the "inject" option, which lacks that.`,
  );
}

/** An unexpected error ends the run, since a model that must give a value would make one up. */
function toolFailure(run: ActiveRun, { name, parts }: Tool, error: unknown): LlmethodError {
  const message = `the tool "${name}" failed: ${messageOf(error)}`;
  if (error instanceof LlmethodError)
    return new LlmethodError(error.code, message, { ...detailsOf(error), cause: error });
  const lacksInject = run.inject === undefined && /of undefined|as it is undefined/.test(message);
  const fix = lacksInject
    ? 'If it reads ToolContext.inject, pass the "inject" option: this run has none.'
    : "To let the model hear of it and go on, throw a ToolError.";
  const code = lacksInject && parts.injects?.length ? "setup" : "tool";
  return new LlmethodError(code, `${message}\n${fix}`, { cause: error });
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
        for (const sibling of open) sibling.cancel.stop(new SiblingFailed());
        return undefined;
      }),
    ),
  );
  if (failures.length > 0) throw failures[0];
  const pending = outcomes.flatMap((outcome) => (outcome instanceof Pause ? outcome.pending : []));
  if (pending.length > 0) throw new Pause(pending);
  return outcomes as ToolMessage[];
}
