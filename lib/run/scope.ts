import { addUsage, LlmethodError, noUsage } from "../errors";
import { resolveModel } from "../models";
import type { Model, Reply, Usage } from "../models/model";
import type { ResultCodec } from "../schema/codec/codec";
import { copyJson } from "../schema/json";
import type { JsonObject } from "../schema/types";
import { ambient, enter, outside, type Frame } from "./ambient";
import { debugListener } from "./debug";
import type { EventBody, Listener, RunEvent } from "./events";
import { digest, newId } from "./fingerprint";
import type { Job } from "./job";
import { Lifetime } from "./lifetime";
import { configured } from "./configure";
import { mergeOptions, namesModel, OBSERVER, type Observed, type Options } from "./options";
import { Secrets } from "./secrets";
import { STATE_VERSION, type Slot, type State } from "./state";

const DEFAULT_MAX_STEPS = 20;
const SETTINGS = [
  "temperature",
  "maxTokens",
  "maxRepairs",
  "canDecline",
  "timeoutMs",
  "maxSteps",
  "maxTotalTokens",
  "maxToolResultChars",
] as const;
const NEEDS = ["inject", "returns", "check"] as const;

/** An error from the user's own handler, on its way out to be rethrown as it is. */
export class HandlerError {
  constructor(readonly error: unknown) {}
}

/** Follows the replies of one run as they arrive. */
export interface Watcher {
  /** It has handed out something that cannot be taken back, so there can be no repair or fallback. */
  readonly committed: boolean;
  /** A reply begins, or begins again. */
  begin(result: ResultCodec): void;
  text(text: string): void;
  /** Settles when it has dealt with the text so far. */
  settled?(): Promise<void>;
}

export interface Start {
  /** The tool that the run is nested in. */
  frame?: Frame;
  /** To resume: saved state, which the run now owns, and people's answers by id. */
  state?: State;
  answers?: Record<string, unknown>;
}

/** What all the runs beneath one call have in common. */
interface Shared {
  readonly secrets: Secrets;
  readonly answers: Record<string, unknown>;
  /** The caller chose a model, so saved state may move to it. */
  readonly modelNamed: boolean;
  /** Listeners get one event at a time. */
  queue: Promise<void>;
}

const passedOn = ({ inject, confirm, prompt }: Options): Options => ({ inject, confirm, prompt });

/** A tool's body runs again after a resume, and the runs that it starts then get the ids that they had. */
function idFor({ name, args }: Job, frame: Frame | undefined): string {
  if (!frame?.callId) return newId();
  const id = digest(JSON.stringify([frame.callId, name, args.json]));
  const earlier = (frame.ids ??= new Map()).get(id) ?? 0;
  frame.ids.set(id, earlier + 1);
  return `${id}-${earlier}`;
}

/** One live run: its state, and all that cannot be stored. */
export class Scope {
  readonly parent: Scope | undefined;
  readonly root: Scope;
  readonly depth: number;
  readonly frame: Frame | undefined;
  /** The run is a sub-agent whose state is part of its parent's, so a pause can travel up. */
  readonly delegated: boolean = false;
  readonly resumed: boolean;
  readonly state: State;
  readonly options: Options;
  readonly shared: Shared;
  readonly lifetime = new Lifetime();
  readonly listeners: Listener[];
  readonly watchers: Watcher[] = [];
  /** Carries the run's value into events and responses. */
  output: Pick<ResultCodec, "value" | "outline"> | undefined;
  /** The model's newest reply, which a cache must forget if it proves wrong. */
  reply: Reply | undefined;
  /** The run that cannot go on before this one ends, if any. */
  readonly waiter: Scope | undefined;
  /** The caller's own layers for `inject` and the handlers, which also beat the instance's other decorators. */
  readonly #asked: readonly Options[];
  readonly #own: Options[];
  #model: Model | undefined;

  constructor(
    readonly job: Job,
    { frame, state, answers = {} }: Start,
  ) {
    const parent = frame?.scope;
    const subAgent = frame?.delegate?.(job) === true;
    const slot = subAgent ? frame?.slot : undefined;
    const saved = slot?.child ?? state;
    this.frame = frame;
    this.parent = parent;
    this.waiter = parent ?? ambient()?.waiter;
    this.root = parent?.root ?? this;
    this.depth = parent ? parent.depth + 1 : 0;
    this.resumed = saved !== undefined;
    this.#own = [job.declared ?? {}, (saved?.settings ?? {}) as Options, ...job.layers];
    this.shared = parent?.shared ?? {
      secrets: new Secrets(),
      answers,
      modelNamed: job.layers.some((layer) => layer.model !== undefined || layer.baseURL !== undefined),
      queue: Promise.resolve(),
    };
    if (parent) Object.assign(this.shared.answers, answers);

    const general = mergeOptions(configured());
    // The outermost run has taken these, and its nested calls are reached through it.
    if (parent) general.chat = general.onEvent = general.debug = general.maxSteps = undefined;
    const sameInstance = parent !== undefined && job.owner !== undefined && job.owner === parent.job.owner;
    const inherited = parent && (subAgent || sameInstance) ? passedOn(parent.options) : {};
    const [declared, ...given] = this.#own;
    const asked = sameInstance ? parent.#asked.map(passedOn) : [];
    this.#asked = [...asked, ...job.layers];
    this.options = mergeOptions([general, inherited, declared!, ...asked, ...given]);

    const { onEvent = [], debug = !parent && process.env.LLMETHOD_DEBUG === "1" } = this.options;
    const observers = job.layers.flatMap((layer) => (layer as Observed)[OBSERVER] ?? []);
    const listeners = [parent?.listeners ?? [], debug ? debugListener : [], onEvent, observers].flat();
    this.listeners = listeners.length > 1 ? [...new Set(listeners)] : listeners;
    // A listener that throws stops the run, and so does a nested run that spends its budget.
    if (listeners.length > 0) this.lifetime.exposed = true;
    if (parent) parent.lifetime.exposed = true;

    this.state = saved ?? this.#newState(slot ? `${frame?.callId}-r` : idFor(job, frame));
    this.state.settings = {};
    for (const key of SETTINGS) {
      const value = this.options[key];
      // JSON has no Infinity.
      if (value !== undefined)
        this.state.settings[key] = value === Infinity ? Number.MAX_SAFE_INTEGER : value;
    }
    this.shared.secrets.add(saved?.secrets);
    if (frame && slot) {
      this.delegated = true;
      slot.child = this.state;
      frame.slot = undefined;
    }
  }

  #newState(id: string): State {
    const { kind, name, signature, args } = this.job;
    return {
      version: STATE_VERSION,
      kind,
      id,
      method: name,
      signature,
      args,
      needs: NEEDS.filter((key) => this.options[key] !== undefined),
      settings: {} as JsonObject,
      system: "",
      messages: [],
      start: 0,
      steps: 0,
      nestedSteps: 0,
      repairs: 0,
      usage: noUsage(),
      slots: {},
    };
  }

  /** Resolved on first use, since a run may need none. A nested run that names none gets its parent's, whole. */
  get model(): Model {
    return (this.#model ??=
      this.parent && !this.#own.some(namesModel)
        ? this.parent.model
        : resolveModel([...configured(), ...this.#own]));
  }

  /** Adds options that a job learns only once it is under way, before its first request. They win. */
  adopt(layer: Options): void {
    this.#own.push(layer);
    Object.assign(this.options, mergeOptions([layer]));
    this.#model = undefined;
  }

  /** This run and those that it is nested in, innermost first. */
  get lineage(): Scope[] {
    return this.parent ? [this, ...this.parent.lineage] : [this];
  }

  slot(key: string): Slot {
    return (this.state.slots[key] ??= {});
  }

  /** Counts a request against every budget above it, or stops the run whose budget is spent. */
  claimStep(): void {
    const { lineage, state } = this;
    for (const scope of lineage) {
      const { maxSteps = Infinity, maxTotalTokens = Infinity } = scope.options;
      const { steps, usage } = scope.state;
      if (steps >= maxSteps) scope.#exceed("maxSteps", `${steps} model requests`);
      if (usage.totalTokens >= maxTotalTokens) scope.#exceed("maxTotalTokens", `${usage.totalTokens} tokens`);
    }
    const unbounded = lineage.every((scope) => scope.options.maxSteps === undefined);
    if (unbounded && state.steps - state.nestedSteps >= DEFAULT_MAX_STEPS) {
      this.#exceed("maxSteps", `${DEFAULT_MAX_STEPS} model requests`);
    }
    for (const scope of lineage) {
      scope.state.steps++;
      if (scope !== this) scope.state.nestedSteps++;
    }
  }

  #exceed(option: string, spent: string): never {
    const message = `there is no result after ${spent}, which is all that ${option} allows. Raise ${option}, or make the job smaller.`;
    const error = new LlmethodError("limit", message);
    this.lifetime.stop(error);
    throw error;
  }

  spend(spent: Usage): void {
    addUsage(this.state.usage, spent);
    this.parent?.spend(spent);
  }

  /** Queues an event. The promise never rejects: a listener that throws stops the run. */
  post(body: EventBody): Promise<void> {
    const { shared, frame, state } = this;
    const copy = body.type === "text" || body.type === "thought" ? body : copyJson(body);
    const event: RunEvent = {
      ...(shared.secrets.any ? shared.secrets.redactFields(copy) : copy),
      runId: state.id,
      method: state.method,
      time: Date.now(),
    };
    if (frame) event.parentId = frame.scope.state.id;
    if (frame?.callId) event.parentCallId = frame.callId;
    return (shared.queue = outside(() => shared.queue.then(() => this.#deliver(event))));
  }

  async #deliver(event: RunEvent): Promise<void> {
    for (const listener of this.listeners) {
      try {
        await listener(event);
      } catch (error) {
        this.#blame(error, (scope) => scope.listeners.includes(listener));
      }
    }
  }

  /** Waits for the listeners to hear an event, and throws if the run has stopped. */
  async emit(body: () => EventBody): Promise<void> {
    if (this.listeners.length > 0 && !this.lifetime.stopped) await this.lifetime.race(this.post(body()));
    this.lifetime.check();
  }

  /** Waits for the `confirm` or `prompt` handler. */
  async consult<T>(name: "confirm" | "prompt", call: () => T | Promise<T>): Promise<T> {
    try {
      return await this.lifetime.race(enter({ waiter: this }, call));
    } catch (error) {
      if (!this.lifetime.stopped) this.#blame(error, (scope) => scope.options[name] === this.options[name]);
      throw this.lifetime.reason;
    }
  }

  /** Ends every run that shares the failed handler, even if a tool between them would catch the error. */
  #blame(error: unknown, shares: (scope: Scope) => boolean): void {
    const reason = new HandlerError(error);
    for (const scope of this.lineage) if (shares(scope)) scope.lifetime.stop(reason);
  }

  /** Runs user code that is not a tool, such as `check`. Calls that it makes are nested in this run. */
  async callback<T>(call: () => T | Promise<T>): Promise<T> {
    const frame: Frame = { scope: this, lifetime: this.lifetime, open: true };
    try {
      return await this.lifetime.race(enter({ frame }, call));
    } catch (error) {
      this.lifetime.check();
      throw new HandlerError(error);
    } finally {
      frame.open = false;
    }
  }
}
