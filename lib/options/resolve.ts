import { LlmethodError } from "../errors";
import { chainFor, type ChainEntry } from "../middleware";
import { debugListener } from "../middleware/debug";
import { spend } from "../middleware/reporting";
import { hasOwnKey, resolveModel, sendsKey } from "../models";
import type { Model } from "../models/model";
import type { ActiveRun, Frame, Job, Setup } from "../run/context";
import type { Middleware } from "../run/middleware";
import type { State } from "../run/state";
import type { JsonObject } from "../schema/types";
import { configured } from "./configure";
import type { Layer, Merged, Options, Tenant } from "./options";
import { mergeOptions, namesModel, OPTIONS, pick, storedValue } from "./table";

/** Whether the caller gave options of its own, which could be a tenant's. */
export function hasView({ owner, layers }: Job<Layer>): boolean {
  if (owner) return layers.length > 0;
  return layers.some((layer) =>
    Object.entries(layer).some(
      ([key, value]) => value !== undefined && !OPTIONS[key as keyof Options].describesTask,
    ),
  );
}

function bringsKey({ apiKey, model }: Layer): boolean {
  return apiKey !== undefined || (typeof model === "object" && "reply" in model && hasOwnKey(model));
}

/** As in `{ apiKey: keys[tenant] }`, for a tenant that has none. */
const lacksKey = (layer: Layer): boolean => "apiKey" in layer && layer.apiKey === undefined;

const inheritable = (layer: Layer): Merged => pick(layer, ({ nested }) => nested === "inherited");

const forNested = (layer: Layer): Merged => pick(layer, ({ nested }) => nested !== "outermost");
const NONE: Layer = {};

const userEntry = (middleware: Middleware): ChainEntry => ({ middleware, user: true });

/** The user's middleware of a nested run: that of the run round it, except the one that nests it, and then its own. */
function nestedUserEntries(
  { run, middleware: nesting }: Frame,
  own: readonly Middleware[] = [],
): ChainEntry[] {
  const outer = run.setup.chain.filter(({ user }) => user);
  // A job without `input`, such as a call from an MCP client, skips `run` hooks, and so leaves them to this run.
  const hasRun = (middleware: Middleware): boolean =>
    run.job.input !== undefined || outer.some((entry) => entry.middleware === middleware && entry.inherited);
  return [...new Set([...outer.map(({ middleware }) => middleware), ...own])]
    .filter((middleware) => middleware !== nesting)
    .map((middleware) => ({
      middleware,
      user: true,
      inherited: !own.includes(middleware) && hasRun(middleware),
    }));
}

/** The options of one run: those of `configure`, the run round it, the decorator, the saved state and the caller. */
export class ResolvedOptions implements Setup {
  readonly options: Merged;
  readonly chain: Setup["chain"];
  readonly listeners: Setup["listeners"];
  readonly guarded: boolean;
  readonly hooksRun: boolean;
  readonly hooksTools: boolean;
  readonly modelNamed: boolean;
  readonly throughView: boolean;
  readonly modelFromView: boolean;
  readonly #parent: ResolvedOptions | undefined;
  readonly #own: Layer[];
  /** The caller's layers, which beat the instance's other decorators too where they are inherited. */
  readonly #asked: readonly Layer[];
  /** The layers of the calls round this one on the same instance, if their caller gave a key. It stays in use. */
  readonly #keyed: readonly Layer[];
  /** The caller of this run, or of one that it is nested in, wants fresh replies. */
  readonly #isUncached: boolean;
  #model: Model | undefined;

  constructor(
    private readonly job: Job<Layer>,
    private readonly place: { frame?: Frame; subAgent: boolean; saved?: State; claims?: boolean },
    /** Options that the job learned once it was under way. They win. */
    learned: Layer = NONE,
  ) {
    const { frame, subAgent, saved } = place;
    const parent = (this.#parent = frame && resolvedOf(frame.run));
    /** The options of the run round this one, if that is a call on the same instance. */
    const outerOnInstance = job.owner !== undefined && job.owner === parent?.job.owner ? parent : undefined;
    const declared = job.declared ?? NONE;
    const given = [(saved?.settings ?? NONE) as Layer, ...job.layers, learned];
    const asked = outerOnInstance ? outerOnInstance.#asked.map(inheritable) : [];
    const options = (this.options = mergeOptions([
      (saved?.defaults ?? NONE) as Layer,
      ...(parent ? configured().map(forNested) : configured()),
      parent && (subAgent || outerOnInstance) ? inheritable(parent.options) : NONE,
      declared,
      ...asked,
      ...given,
    ]));
    this.#isUncached =
      (parent && parent.#isUncached) ||
      job.layers.findLast(({ cache }) => cache !== undefined)?.cache === false;
    if (this.#isUncached) options.cache = false;
    this.#own = [declared, ...given];
    this.#asked = outerOnInstance ? [...asked, ...job.layers] : job.layers;
    const keyed =
      outerOnInstance &&
      (outerOnInstance.#keyed.length > 0 || outerOnInstance.job.layers.some(({ apiKey }) => apiKey));
    this.#keyed = keyed ? [...outerOnInstance.#keyed, ...outerOnInstance.#own] : [];

    const userEntries = frame
      ? nestedUserEntries(frame, mergeOptions(this.#own).use)
      : (options.use?.map(userEntry) ?? []);
    const hooksTools = (this.hooksTools = userEntries.some(({ middleware }) => middleware.tool));
    this.chain = chainFor(options, userEntries, {
      outermost: !parent,
      claims: place.claims === true,
      hooksTools,
    });
    this.hooksRun = userEntries.some(({ middleware, inherited }) => middleware.run && !inherited);
    this.guarded = options.check !== undefined || this.hooksRun;

    const { onEvent = [], debug = !parent && globalThis.process?.env.LLMETHOD_DEBUG === "1" } = options;
    this.listeners = debug ? [debugListener, ...onEvent] : onEvent;
    this.modelNamed = job.layers.some(({ model, baseURL }) => model !== undefined || baseURL !== undefined);
    this.throughView = parent?.throughView === true || hasView(job);
    this.modelFromView = parent?.modelFromView === true || job.layers.some(namesModel);
  }

  /** A nested run that names no model gets its parent's, whole. */
  model(): Model {
    if (this.#model) return this.#model;
    const model =
      this.#parent && !this.#own.some(namesModel)
        ? this.#parent.model()
        : resolveModel([...configured(), ...this.#keyed, ...this.#own]);
    if (this.job.layers.some(lacksKey) && !this.callerGaveKey && sendsKey(model)) {
      throw new LlmethodError(
        "setup",
        'the option "apiKey" is undefined, so this call would use the key of the process. Give the caller\'s key, or leave the option out if that is what you mean.',
      );
    }
    return (this.#model = model);
  }

  /** Whether the caller of this run, or of one that it is nested in, brought a key. */
  get callerGaveKey(): boolean {
    return this.job.layers.some(bringsKey) || this.#parent?.callerGaveKey === true;
  }

  with(learned: Layer): ResolvedOptions {
    return new ResolvedOptions(this.job, this.place, learned);
  }

  /** What a run's state must say of its options. `needs` names an option once for each value that it has. */
  forState(): Pick<State, "settings" | "defaults" | "needs" | "middleware"> {
    const settings: Record<string, unknown> = {};
    let defaults: Record<string, unknown> | undefined;
    const needs: string[] = [];
    for (const key in this.options) {
      const { resume, merge, isLimit } = OPTIONS[key as keyof Options];
      const value = this.options[key as keyof Options];
      if (isLimit && this.#own.slice(1).every((layer) => layer[key as keyof Options] === undefined))
        (defaults ??= {})[key] = storedValue(value);
      else if (resume === "stored") settings[key] = storedValue(value);
      else if (resume === "needed") needs.push(...(merge ? (value as unknown[]).map(() => key) : [key]));
      else if (resume && this.job.layers.some((layer) => layer[key as keyof Options])) needs.push(key);
    }
    if (this.job.layers.some(bringsKey)) needs.push("apiKey");
    const middleware = this.chain
      .filter((entry) => entry.user && entry.middleware.name !== undefined)
      .map((entry) => entry.middleware.name!);
    return { settings: settings as JsonObject, defaults: defaults as JsonObject, needs, middleware };
  }

  /** Why a saved run must not go on under these options, if there is a reason. */
  refusalOf(saved: State): LlmethodError | undefined {
    const { needs, middleware } = this.forState();
    const count = (list: string[], key: string): number => list.filter((each) => each === key).length;
    const has = (key: string): boolean => {
      if (key === "apiKey")
        return this.job.layers.some((layer) => layer.apiKey !== undefined || typeof layer.model === "object");
      if (OPTIONS[key as keyof Options]?.resume !== "needed")
        return this.options[key as keyof Options] !== undefined;
      return count(needs, key) >= count(saved.needs, key);
    };
    const option = saved.needs.find((key) => !has(key));
    const name = saved.middleware.find((each) => !middleware.includes(each));
    if (option === undefined && name === undefined) return undefined;
    const what = option === undefined ? `the middleware "${name}"` : `the option "${option}"`;
    return new LlmethodError(
      "setup",
      `the saved run had ${what}, which state cannot hold. Pass it to resume again.`,
    );
  }
}

export function resolvedOf(run: ActiveRun): ResolvedOptions {
  return run.setup as ResolvedOptions;
}

/** What a call keeps of the run whose `this` it was made on, though it is detached: a tenant's key above all. */
export function keptWhenDetached(run: ActiveRun, job: Job): Layer[] {
  const callers = run.lineage.reverse().flatMap((each) => each.job.layers as readonly Layer[]);
  const models = callers
    .filter(namesModel)
    .map(({ model, baseURL, apiKey }) => ({ model, baseURL, ...(apiKey !== undefined && { apiKey }) }));
  return job.owner === run.job.owner ? [...models, inheritable(optionsOf(run))] : models;
}

/** A run as an embedder sees it. A key from `configure`, a decorator or the environment is not the caller's. */
export function tenantOf(run: ActiveRun): Tenant {
  return {
    model: resolvedOf(run).callerGaveKey && hasOwnKey(run.model) ? run.model : undefined,
    spend: (usage) => spend(run, usage),
  };
}

export function optionsOf(run: ActiveRun): Merged {
  return resolvedOf(run).options;
}

/** Adds options that a job learns only once it is under way, before its first request. They win. */
export function adoptOptions(run: ActiveRun, layer: Layer): void {
  run.setup = resolvedOf(run).with(layer);
}
