import { noUsage, PausedError } from "../errors";
import type { Message, Model, Usage } from "../models/model";
import type { Codec } from "../schema/codec/codec";
import { copyJson } from "../schema/json";
import type { Encoded, Json } from "../schema/types";
import type { StreamSink } from "../stream/sink";
import type { ToolParts } from "../tool/tool";
import { NO_TOOLS } from "../tool/toolset";
import { enter, outside } from "../views/ambient";
import { nest } from "../views/view";
import { CancelScope, SiblingFailed } from "./cancel";
import type { EventBody, Listener, RunEvent } from "../events";
import type {
  Conversation,
  Middleware,
  OpenCall,
  RunContext,
  RunOptions,
  Shared,
  Surroundings,
} from "./middleware";
import { withOwnObjects } from "../own-objects";
import { history, type CallRecord, type State } from "./state";
import type { Pending } from "../people";

/** What a run is to do. Methods, tasks and scripts each make one. */
export interface Job<O = object> {
  /** With `name`, what `resume` needs to make this job again. */
  readonly kind: string;
  /** Such as `Shop.refund`. */
  readonly name: string;
  /** The instance whose method this is. */
  readonly owner?: object;
  readonly args: Encoded;
  /**
   * The arguments as `run` hooks get them, and how to check those that come back. Without it, the user's `run`
   * hooks are skipped.
   */
  readonly input?: { values: unknown[]; encode(values: unknown[]): Encoded };
  /** The options that the job itself declares, and then those of its caller. Later layers win. */
  readonly declared?: O;
  readonly layers: readonly O[];
  /** What the model says beside its calls is reported as a thought too. */
  readonly thinksAloud?: boolean;
  /**
   * Does the work, usually by `runLoop`. After a resume it is called again from the top, with the saved state.
   * What must not be repeated goes through `runLoop`, `callTool` and `ask`, which keep records.
   */
  perform(run: ActiveRun, values: unknown[], args: Encoded): Promise<unknown>;
  /** Carries the value to another process, or to a later `resume`. By default it goes as plain JSON. */
  valueCodec?(): Codec;
  /** Gives a value that was carried so what JSON could not hold. The run has the state with which it finished. */
  rebuild?(run: ActiveRun, value: unknown): Promise<unknown>;
  /** Makes the checks that `perform` would make of a saved run, for one that has finished already. */
  checkSaved?(run: ActiveRun): Promise<void>;
}

/** What a run's options come to. */
export interface Setup {
  readonly options: RunOptions;
  /** Outermost first. `user` marks an entry of the `use` option, and `inherited` one of an outer run. */
  readonly chain: readonly { middleware: Middleware; user?: boolean; inherited?: boolean }[];
  readonly listeners: readonly Listener[];
  /** See `RunContext.guarded`. */
  readonly guarded: boolean;
  /** The user has a `run` hook, which might change the arguments. */
  readonly hooksRun: boolean;
  /** The user has a `tool` hook, which might change a call's arguments in place. */
  readonly hooksTools: boolean;
  /** Resolved on first use, since a run may need none. */
  model(): Model;
  /** The caller chose a model, so saved state may move to it. */
  readonly modelNamed: boolean;
  /** The run, or one that it is nested in, was called through a view. */
  readonly throughView: boolean;
}

/** User code that a run has called, such as a tool. Calls that it makes while `open` are nested in that run. */
export interface Frame {
  readonly run: ActiveRun;
  readonly cancel: CancelScope;
  open: boolean;
  readonly call?: { id: string; name: string; record: CallRecord; pending?: Pending[] };
  /** Recognises a sub-agent. The first one to start clears it. */
  delegate?: ToolParts["delegate"];
  /** The middleware that makes the nested calls. */
  readonly middleware?: Middleware;
  /** Settles once the nested runs have reported their end. */
  nested?: Promise<unknown>;
  /** How many nested runs have had each id. */
  ids?: Map<string, number>;
}

/** The caller's means to watch and stop a run. They can be used before the run exists. */
export class Controls {
  readonly cancel = new CancelScope();
  readonly listeners: Listener[] = [];
  readonly sinks: StreamSink[] = [];
  readonly inbox: string[] = [];
  run: ActiveRun | undefined;
}

/** Unwinds a run that waits for people. The run's end makes it a `PausedError` with a state. */
export class Pause extends PausedError {
  constructor(pending: Pending[]) {
    super("the run waits for a person.", pending);
  }
}

/** Where a run stands among the others. */
interface Place extends Surroundings {
  frame?: Frame;
  controls?: Controls;
  /** The caller's call through a view that this run stems from, if a method started it. */
  origin?: object;
  resumed: boolean;
  subAgent: boolean;
}

/** One live run: its state, and all that cannot be stored. */
export class ActiveRun implements RunContext {
  readonly id: string;
  readonly method: string;
  readonly instance: object | undefined;
  readonly parent: ActiveRun | undefined;
  readonly root: ActiveRun;
  readonly resumed: boolean;
  readonly asTool: string | undefined;
  readonly frame: Frame | undefined;
  readonly cancel: CancelScope;
  readonly listeners: Listener[];
  readonly sinks: StreamSink[];
  readonly inbox: string[];
  /** The outermost run has a `save` hook. */
  readonly saves: boolean;
  readonly conversation: Conversation = { earlier: [], tools: NO_TOOLS, answered: false };
  /** Listeners get one event at a time, through `queue`. */
  readonly shared: Shared & { queue: Promise<void>; hasNested?: true };
  readonly calls = new Map<string, OpenCall>();
  /** The arguments for the `runStart` event, until that has been posted. */
  readonly start: { args?: Json };
  /** A `run` hook has asked for another answer, so the job's message is to be added again. */
  askAgain = false;
  memory: unknown;

  constructor(
    readonly job: Job,
    public setup: Setup,
    readonly liveState: State,
    readonly place: Place,
  ) {
    const { frame, controls = new Controls() } = place;
    const parent = frame?.run;
    controls.run = this;
    this.id = liveState.id;
    this.method = liveState.method;
    this.instance = job.owner;
    this.frame = frame;
    this.parent = parent;
    this.root = parent?.root ?? this;
    this.saves = parent?.saves ?? setup.chain.some(({ middleware }) => middleware.save);
    this.resumed = place.resumed;
    this.asTool = place.subAgent ? frame!.call!.name : undefined;
    ({ cancel: this.cancel, listeners: this.listeners, sinks: this.sinks, inbox: this.inbox } = controls);
    if (parent || setup.listeners.length > 0)
      this.listeners.unshift(...new Set([...(parent?.listeners ?? []), ...setup.listeners]));
    this.shared = parent?.shared ?? {
      answers: {},
      ownErrors: new Set(),
      live: true,
      queue: Promise.resolve(),
    };
    if (parent) this.shared.hasNested = true;
    this.start = { args: liveState.args.json };
  }

  get step(): number {
    return this.liveState.steps - this.liveState.nestedSteps;
  }
  get options(): RunOptions {
    return this.setup.options;
  }
  get inject(): unknown {
    return this.options.inject;
  }
  get model(): Model {
    return this.setup.model();
  }
  get guarded(): boolean {
    return this.setup.guarded;
  }
  get signal(): AbortSignal {
    return this.cancel.signal;
  }
  get usage(): Usage {
    return { ...noUsage(), ...this.liveState.usage };
  }
  get messages(): Message[] {
    return history(this.liveState);
  }
  get state(): State {
    return withOwnObjects(copyJson(this.liveState), this.liveState);
  }
  get lineage(): ActiveRun[] {
    return this.parent ? [this, ...this.parent.lineage] : [this];
  }

  nest<T extends object>(target: T, middleware?: Middleware): T {
    const { cancel } = this;
    const frame: Frame = {
      run: this,
      cancel,
      middleware,
      get open() {
        return !cancel.ended;
      },
    };
    return nest(target, frame);
  }

  /** This run as one middleware sees it, with that middleware's own `memory` and `nest`. */
  contextFor(middleware: Middleware): RunContext {
    const { name } = middleware;
    const { liveState } = this;
    return Object.create(this, {
      nest: { value: (target: object) => this.nest(target, middleware) },
      memory: {
        get: () => (name === undefined ? undefined : (liveState.memory[name] ??= {})),
        set: name === undefined ? undefined : (value: Json) => (liveState.memory[name] = value),
      },
    }) as RunContext;
  }

  record(key: string): CallRecord {
    return (this.liveState.slots[key] ??= {});
  }

  call(id: string): OpenCall {
    const call = this.calls.get(id);
    if (!call)
      throw new TypeError(`No tool call with the id "${id}" is under way. Keep a call's id as it is.`);
    return call;
  }

  stop(error: unknown): void {
    this.cancel.stop(error);
  }

  race<T>(work: T | PromiseLike<T>): Promise<T> {
    return this.cancel.race(work);
  }

  /** As `race`, but a sub-agent that was stopped for its sibling's failure still waits, to keep the result. */
  async finish<T>(work: T | PromiseLike<T>): Promise<T> {
    try {
      return await this.cancel.race(work);
    } catch (error) {
      if (this.cancel.reason instanceof SiblingFailed) return this.root.cancel.race(work);
      throw error;
    }
  }

  async save(): Promise<void> {
    const { root } = this;
    for (const { middleware } of root.setup.chain) {
      if (!middleware.save) continue;
      try {
        await root.race(outside(() => middleware.save!(root.contextFor(middleware))));
      } catch (error) {
        root.stop(error);
        throw error;
      }
    }
  }

  /** Posts `runStart`, once. It waits for the `run` hooks, so that it shows the arguments that they passed on. */
  announce(): Promise<void> | undefined {
    const { args } = this.start;
    if (args === undefined || this.listeners.length === 0) return undefined;
    this.start.args = undefined;
    // A worker resumes every job, also one that has done nothing yet.
    const { messages, slots } = this.liveState;
    const resumed = this.resumed && messages.length + Object.keys(slots).length > 0;
    return this.post({ type: "runStart", args, resumed });
  }

  /** Queues an event. The promise never rejects: a listener that throws stops the run. */
  post(body: EventBody): Promise<void> | undefined {
    if (this.listeners.length === 0) return undefined;
    void this.parent?.announce();
    void this.announce();
    const { shared, frame } = this;
    const copy = body.type === "text" || body.type === "thought" ? body : copyJson(body);
    let event: RunEvent = { ...copy, runId: this.id, method: this.method, time: Date.now() };
    if (frame) event.parentId = frame.run.id;
    if (frame?.call) event.parentCallId = frame.call.id;
    try {
      for (const { middleware, user } of this.setup.chain)
        if (middleware.event) event = middleware.event(event, user ? this.contextFor(middleware) : this);
    } catch (error) {
      return void blame<ActiveRun>(this, error, () => true);
    }
    return (shared.queue = outside(() => shared.queue.then(() => deliver(this, event))));
  }

  async emit(body: EventBody): Promise<void> {
    if (this.listeners.length > 0 && !this.cancel.stopped) await this.race(this.post(body));
    this.cancel.check();
  }

  /** Runs user code that is not a tool, such as `check`. Calls that it makes are nested in this run. */
  async callback<T>(code: (frame: Frame) => T | Promise<T>): Promise<T> {
    const frame: Frame = { run: this, cancel: this.cancel, open: true };
    try {
      return await this.race(enter({ frame }, () => code(frame)));
    } catch (error) {
      this.cancel.check();
      this.shared.ownErrors.add(error);
      throw error;
    } finally {
      frame.open = false;
    }
  }
}

async function deliver(run: ActiveRun, event: RunEvent): Promise<void> {
  for (const listener of run.listeners) {
    try {
      await listener(event);
    } catch (error) {
      blame(run, error, (each) => each.listeners.includes(listener));
    }
  }
}

/** Stops every run that shares a handler which has thrown, even if a tool between them would catch the error. */
export function blame<R extends Pick<RunContext, "shared" | "stop"> & { lineage: R[] }>(
  run: R,
  error: unknown,
  shares: (run: R) => boolean,
): void {
  run.shared.ownErrors.add(error);
  for (const each of run.lineage) if (shares(each)) each.stop(error);
}
