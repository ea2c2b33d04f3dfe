// The public interface on which every feature is built. It has only types.
import type { Message, Model, ModelRequest, Reply, Usage } from "../models/model";
import type { ResultCodec } from "../schema/codec/codec";
import type { Encoded, JsonObject } from "../schema/types";
import type { CheckedCall } from "../tool/call";
import type { Tool, ToolContext } from "../tool/tool";
import type { ToolSet } from "../tool/toolset";
import type { EventBody, RunEvent } from "../events";
import type { CallRecord, State } from "./state";
import type { Pending } from "../people";

/**
 * Code that stands round a call, its requests and its tool calls. A hook passes work on by calling `next`, and
 * an error that it throws ends the run. Nested runs inherit everything but `run`. `O` types `run.options`.
 */
export interface Middleware<O = object> {
  /** Gives it a `memory`. A saved run lists the name, and refuses to resume without this middleware. */
  name?: string;
  /** Round a whole call. It may change the arguments, check or replace the value, or answer by itself. */
  run?(args: unknown[], next: (args: unknown[]) => Promise<unknown>, run: RunContext<O>): Promise<unknown>;
  /** Round each model request. To change the request, pass a copy: `next({ ...request, temperature: 0 })`. */
  request?(request: Request, next: (request: Request) => Promise<Reply>, run: RunContext<O>): Promise<Reply>;
  /** Round each tool call. It resolves to the JSON that the model hears. A `ToolError` is told to the model. */
  tool?(call: ToolCall, next: (call: ToolCall) => Promise<unknown>, run: RunContext<O>): Promise<unknown>;
  /** Tools that it brings. One can run only after the `request` hook has offered its `definition`. */
  tools?(run: RunContext<O>): readonly Tool[];
  /** Changes an event before any listener gets it. */
  event?(event: RunEvent, run: RunContext<O>): RunEvent;
  /** Called with the outermost run after each change that must survive a crash. The run waits for it. */
  save?(run: RunContext<O>): unknown;
  /**
   * Puts it before the user's other middleware and most of the built-in ones, as when it has the call run on another
   * machine. Like built-in middleware, it is not inherited, it must heed `run.signal`, and its `LlmethodError` gets the
   * method's name and the state.
   */
  outermost?: boolean;
  /** Puts it after the user's other middleware, so that it sees each request as they have left it. */
  innermost?: boolean;
}

export interface Request extends ModelRequest {
  model: Model;
  /** Marks a request that middleware makes for itself, such as `summary`. Its reply is not streamed. */
  purpose?: string;
}

/** `id` is `ToolContext.callId`, and `args` have been checked against the tool's parameters. */
export interface ToolCall {
  id: string;
  name: string;
  args: JsonObject;
}

/** The options that the kernel itself reads. */
export interface RunOptions extends Pick<
  ModelRequest,
  "temperature" | "maxTokens" | "providerOptions" | "reasoning" | "toolChoice"
> {
  /** Reaches tools as `ToolContext.inject`, and never the model. */
  inject?: unknown;
  /** How often a wrong answer goes back to the model. Default 2. */
  maxRepairs?: number;
  signal?: AbortSignal;
  /** For the whole run. */
  timeoutMs?: number;
}

/** A run, as its middleware sees it. Most middleware needs only the members down to `nest`. */
export interface RunContext<O = object> {
  readonly id: string;
  /** Such as `Shop.refund`. */
  readonly method: string;
  /** The number of the run's newest request, from 1. */
  readonly step: number;
  readonly inject: unknown;
  readonly signal: AbortSignal;
  /** Tokens so far, nested runs included. */
  readonly usage: Usage;
  readonly messages: Message[];
  /** A snapshot that `resume` takes. */
  readonly state: State;
  /** This middleware's own JSON, saved with the state. It begins as `{}`, and needs a `name`. */
  // eslint-disable-next-line @typescript-eslint/no-explicit-any -- each middleware gives it a shape of its own
  memory: any;
  /** A view of a decorated object whose calls join this run. This middleware does not apply to them. */
  nest<T extends object>(target: T): T;

  readonly options: RunOptions & O;
  readonly model: Model;
  /** The object whose method this is, without any view. A task or a script has none. */
  readonly instance: object | undefined;
  readonly resumed: boolean;
  /** A `check` or a user's `run` hook may yet refuse the answer, so it must not be shown before the end. */
  readonly guarded: boolean;
  readonly parent: RunContext<O> | undefined;
  readonly root: RunContext<O>;
  /** This run and those that it is nested in, innermost first. */
  readonly lineage: RunContext<O>[];
  readonly place: Surroundings;
  /** For a sub-agent, the name of the tool that it is. Its state is part of its parent's, so a pause can travel up. */
  readonly asTool: string | undefined;
  /** The state itself, and not a copy. Its messages are append-only. */
  readonly liveState: State;
  readonly conversation: Conversation;
  readonly shared: Shared;
  /** The tool call with this id, while a `tool` hook has it. */
  call(id: string): OpenCall;
  /** Waits until the listeners have heard an event. It throws if the run has stopped. */
  emit(body: EventBody): Promise<void>;
  /** Waits for every `save` hook. */
  save(): Promise<void>;
  /** Settles as `work` does, or rejects as soon as the run stops. */
  race<T>(work: T | PromiseLike<T>): Promise<T>;
  /** Stops the run and all that is nested in it. */
  stop(error: unknown): void;
}

/** What the async context says of the code that made a call. It may be wrong, as after a queue. */
export interface Surroundings {
  /** The run whose handler has made the call, and which cannot end before this one does. */
  waiter?: object;
  /** The tool or callback of another run that has made the call. */
  seemsInside?: { readonly open: boolean; readonly run: RunContext };
}

/** The parts of a run's conversation that are code, and so are not in its state. */
export interface Conversation {
  /** Messages to put between the examples and the run's first message. Set it in a `run` hook. */
  earlier: readonly Message[];
  /** The arguments as the `run` hooks passed them on. Absent until they have. */
  args?: Encoded;
  tools: ToolSet;
  /** How the run's value is written as JSON, and as the text of a reply. */
  output?: Pick<ResultCodec, "value" | "outline"> & Partial<Pick<ResultCodec, "write">>;
  /** The model has given an answer that passed. */
  answered: boolean;
  /** Part of the newest reply has been handed out for good, so it cannot be repaired. */
  committed?: boolean;
  /** This step's request as it passed the user's middleware. Only the tools that it offers may run. */
  sent?: Request;
}

/** What a run has in common with all the runs that are nested in it. */
export interface Shared {
  /** People's answers that were given to `resume`, by id. */
  readonly answers: Record<string, unknown>;
  /** What the user's own code has thrown. Such an error reaches the caller as it is. */
  readonly ownErrors: Set<unknown>;
  /** Set it to false, and listeners get each reply's text in one piece. */
  live: boolean;
}

/** A tool call that is under way. */
export interface OpenCall {
  readonly record: CallRecord;
  /** Aborted when the call is no longer wanted. */
  readonly signal: AbortSignal;
  /** The newest unexpected error of the tool itself. */
  readonly failure?: { error: unknown };
  /** What the call waits for. Once this is set, the call pauses, whatever a hook does with the error. */
  pending?: Pending[];
  /** The newest result, with its attachments. */
  result?: Encoded;
  /** A line for the model to hear before the result. */
  note?: string;
  /** Finds the tool and checks the arguments. It throws a `ToolError` if the call cannot run. */
  check(call: ToolCall): CheckedCall | Promise<CheckedCall>;
  /** Runs the user's code on behalf of this call. Calls that the code makes are nested in the run. */
  callback<T>(code: (context: ToolContext) => T | Promise<T>): Promise<T>;
  /** Settles as `work` does, or rejects as soon as the call is no longer wanted. */
  race<T>(work: T | PromiseLike<T>): Promise<T>;
}
