import { LlmethodError } from "../errors";
import { chainFor } from "../middleware";
import { debugListener } from "../middleware/debug";
import { hasOwnKey, resolveModel } from "../models";
import type { Model } from "../models/model";
import type { ActiveRun, Frame, Job, Setup } from "../run/context";
import type { State } from "../run/state";
import type { JsonObject } from "../schema/types";
import { configured } from "./configure";
import type { Layer, Merged, Options } from "./options";
import { mergeOptions, namesModel, OPTIONS, pick, storedValue } from "./table";

/** Options that describe a task. Any other belongs to its caller, as those of a view do. */
const DESCRIPTIVE = ["tools", "returns", "canDecline"];

/** Whether the caller gave options of its own, which could be a tenant's. */
export function hasView({ owner, layers }: Job<Layer>): boolean {
  if (owner) return layers.length > 0;
  return layers.some((layer) =>
    Object.entries(layer).some(([key, value]) => value !== undefined && !DESCRIPTIVE.includes(key)),
  );
}

function bringsKey({ apiKey, model }: Layer): boolean {
  return apiKey !== undefined || (typeof model === "object" && "reply" in model && hasOwnKey(model));
}

const inheritable = (layer: Layer): Merged => pick(layer, ({ nested }) => nested === "inherited");

/** The options of one run: those of `configure`, the run round it, the decorator, the saved state and the caller. */
export class ResolvedOptions implements Setup {
  readonly options: Merged;
  readonly chain: Setup["chain"];
  readonly listeners: Setup["listeners"];
  readonly guarded: boolean;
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
  #model: Model | undefined;

  constructor(
    private readonly job: Job<Layer>,
    private readonly place: { frame?: Frame; subAgent: boolean; saved?: State; claims?: boolean },
    /** Options that the job learned once it was under way. They win. */
    learned: Layer = {},
  ) {
    const { frame, subAgent, saved } = place;
    const outer = frame?.run;
    const parent = (this.#parent = outer && resolvedOf(outer));
    const sameInstance = job.owner !== undefined && job.owner === outer?.job.owner;
    const declared = job.declared ?? {};
    const given = [(saved?.settings ?? {}) as Layer, ...job.layers, learned];
    const asked = sameInstance ? parent!.#asked.map(inheritable) : [];
    const general = parent
      ? configured().map((layer) => pick(layer, ({ nested }) => nested !== "outermost"))
      : configured();
    const inherited = parent && (subAgent || sameInstance) ? inheritable(parent.options) : {};
    const options = (this.options = mergeOptions([
      (saved?.defaults ?? {}) as Layer,
      ...general,
      inherited,
      declared,
      ...asked,
      ...given,
    ]));
    this.#own = [declared, ...given];
    const outerLayers = sameInstance ? [...parent!.#keyed, ...parent!.#own] : [];
    const keyed =
      sameInstance &&
      (parent!.#keyed.length > 0 || outer!.job.layers.some((layer) => (layer as Layer).apiKey));
    this.#keyed = keyed ? outerLayers : [];
    this.#asked = [...asked, ...job.layers];

    const outerUse = parent?.chain.flatMap(({ middleware, user }) => (user ? middleware : [])) ?? [];
    const own = parent ? (mergeOptions(this.#own).use ?? []) : (options.use ?? []);
    const users = [...new Set([...outerUse, ...own])]
      .filter((middleware) => middleware !== frame?.middleware)
      .map((middleware) => ({ middleware, user: true, inherited: !own.includes(middleware) }));
    const hooksTools = (this.hooksTools = users.some(({ middleware }) => middleware.tool));
    this.chain = chainFor(options, users, { outermost: !parent, claims: place.claims === true, hooksTools });
    this.guarded =
      options.check !== undefined || users.some(({ middleware, inherited }) => middleware.run && !inherited);

    const { onEvent = [], debug = !parent && globalThis.process?.env.LLMETHOD_DEBUG === "1" } = options;
    this.listeners = debug ? [debugListener, ...onEvent] : onEvent;
    this.modelNamed = job.layers.some(({ model, baseURL }) => model !== undefined || baseURL !== undefined);
    this.throughView = parent?.throughView === true || hasView(job);
    this.modelFromView = parent?.modelFromView === true || job.layers.some(namesModel);
  }

  /** A nested run that names no model gets its parent's, whole. */
  model(): Model {
    return (this.#model ??=
      this.#parent && !this.#own.some(namesModel)
        ? this.#parent.model()
        : resolveModel([...configured(), ...this.#keyed, ...this.#own]));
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
    const middleware = this.chain.flatMap(({ middleware: { name }, user }) =>
      user && name !== undefined ? name : [],
    );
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
  const models = callers.filter(namesModel).map(({ model, baseURL, apiKey }) => ({ model, baseURL, apiKey }));
  return job.owner === run.job.owner ? [...models, inheritable(optionsOf(run))] : models;
}

export function optionsOf(run: ActiveRun): Merged {
  return resolvedOf(run).options;
}

/** Adds options that a job learns only once it is under way, before its first request. They win. */
export function adoptOptions(run: ActiveRun, layer: Layer): void {
  run.setup = resolvedOf(run).with(layer);
}
