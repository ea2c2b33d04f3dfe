import { refuse } from "../errors";
import { isRateLimit } from "../middleware/admission/stated";
import { isCompactOption } from "../middleware/compact/options";
import type { ModelChoice } from "../models";
import type { ProviderOptions } from "../models/model";
import { isPrice } from "../models/prices";
import { refuseOption } from "../settings";
import type { Layer, Merged, Options } from "./options";

/** All that we know of one option. */
interface OptionRule {
  expected: string;
  test(value: unknown): boolean;
  /** How it meets the value of a weaker layer. By default it replaces that. */
  merge?: (weaker: never, stronger: never) => unknown;
  /**
   * `stored` in a run's state, or `needed` again by `resume` because it cannot be. With `neededIfGiven`, that is so
   * only if the caller gave it, since the process's own value may differ from one process to the next.
   */
  resume?: "stored" | "needed" | "neededIfGiven";
  /** An error may ask for it to be raised, so a new value in `configure` or the decorator beats the stored one. */
  isLimit?: true;
  /** `inherited` by sub-agents and calls on the same instance, or taken from `configure` by the `outermost` run only. */
  nested?: "inherited" | "outermost";
  /** For `remote`: it `stays` with the caller, or which values can be sent and what to do about the others. */
  remote?: "stays" | { sends(value: unknown): boolean; instead?: string };
  /** In `configure` it describes the process, so each worker has its own. */
  ofProcess?: true;
  /** It decides whether, when and at what cost an answer comes, but not what that is. See `answerKey`. */
  incidental?: true;
  /** It describes a `task`, and so is no sign of a tenant. Any other option is the caller's, as those of a view are. */
  describesTask?: true;
}

type Test = Pick<OptionRule, "expected" | "test">;

const ofType = (expected: string, ...types: string[]): Test => ({
  expected,
  test: (value) => types.includes(typeof value),
});
const atLeast = (least: number): Test => ({
  expected: `a number of at least ${least}`,
  test: (value) => typeof value === "number" && value >= least,
});
const having = (expected: string, member: string): Test => ({
  expected,
  test: (value) => member in Object(value),
});
const oneOf = (...words: string[]): Test => ({
  expected: `one of ${words.map((word) => `"${word}"`).join(", ")}`,
  test: (value) => words.includes(value as string),
});
const flag = ofType("a boolean", "boolean");

const HOOKS = ["run", "request", "tool", "tools", "event", "save"];
const isMiddleware = (value: Record<string, unknown> | undefined): boolean =>
  typeof value === "object" &&
  ["string", "undefined"].includes(typeof value?.name) &&
  HOOKS.some((hook) => value?.[hook]) &&
  HOOKS.every((hook) => ["function", "undefined"].includes(typeof value[hook]));

/** Options that protect add up. An entry that is listed twice counts once. */
const join = (weaker: unknown[] = [], stronger: unknown): unknown[] => [...new Set(weaker.concat(stronger))];

function mergeByVendor(weaker: ProviderOptions | undefined, stronger: ProviderOptions): ProviderOptions {
  if (!weaker) return stronger;
  const both = Object.entries(stronger).map(([vendor, fields]) => [vendor, { ...weaker[vendor], ...fields }]);
  return { ...weaker, ...(Object.fromEntries(both) as ProviderOptions) };
}

const sent = { remote: { sends: () => true } };
const setting = { ...sent, resume: "stored" } as const;
const limit = { ...setting, isLimit: true, incidental: true } as const;
const sentIf = (instead: string, sends: (value: unknown) => boolean): Pick<OptionRule, "remote"> => ({
  remote: { sends, instead },
});
const isText = (value: unknown): boolean => typeof value === "string";
const allText = (value: unknown): boolean => Array.isArray(value) && value.every(isText);

export const OPTIONS: Record<keyof Options, OptionRule> = {
  model: {
    expected: "a model or its name",
    test: (value) => isText(value) || "reply" in Object(value) || "doGenerate" in Object(value),
    ...sentIf("Give the model's name", isText),
    ofProcess: true,
  },
  apiKey: { ...ofType("a string", "string"), ofProcess: true, incidental: true },
  baseURL: { ...ofType("a string", "string"), ofProcess: true, incidental: true },
  temperature: { ...atLeast(0), ...setting },
  maxTokens: { ...atLeast(1), ...limit },
  reasoning: { ...oneOf("none", "low", "medium", "high"), ...setting },
  toolChoice: {
    expected: '"auto", "none", "required" or { name }',
    test: (value) => oneOf("auto", "none", "required").test(value) || isText(Object(value).name),
    ...setting,
  },
  providerOptions: {
    ...ofType("an object", "object"),
    merge: mergeByVendor,
    resume: "neededIfGiven",
    ...sent,
  },
  cache: {
    ...ofType("a boolean, settings or a store", "boolean", "object"),
    ...sentIf("Give true or false", flag.test),
    ofProcess: true,
    incidental: true,
  },
  use: {
    expected: `a list of middleware: objects with any of the functions ${HOOKS.join(", ")}`,
    test: (value) => Array.isArray(value) && value.every(isMiddleware),
    merge: join,
    ofProcess: true,
  },
  store: {
    ...having("a store from llmethod/store", "claim"),
    resume: "needed",
    remote: "stays",
    incidental: true,
  },
  system: { ...ofType("a string", "string", "function"), merge: join, ...sentIf("Give a string", allText) },
  instructions: { ...ofType("a string", "string"), nested: "outermost", ...sent },
  context: {
    ...ofType("a list of messages or a FewShot", "object", "function"),
    ...sentIf("Give messages or a FewShot", (context) => typeof context === "object"),
  },
  chat: {
    ...having("a Chat (load a stored one with Chat.from)", "open"),
    nested: "outermost",
    ...sentIf('Pass the earlier messages as "context"', () => false),
  },
  tools: {
    ...ofType("a list", "object", "function"),
    ...sentIf("List the names of the instance's own tools", allText),
    ofProcess: true,
    describesTask: true,
  },
  inject: {
    expected: "anything",
    test: () => true,
    resume: "needed",
    nested: "inherited",
    ...sentIf("Pass what varies as an argument", () => false),
    ofProcess: true,
  },
  returns: {
    ...ofType("a schema", "object", "function", "boolean"),
    resume: "needed",
    ...sentIf("Give JSON Schema", (schema) => typeof schema === "object" && !("~standard" in schema!)),
    ofProcess: true,
    describesTask: true,
  },
  check: { ...ofType("a function", "function"), merge: join, resume: "needed", ofProcess: true },
  maxRepairs: { ...atLeast(0), ...limit },
  canDecline: { ...flag, ...setting, describesTask: true },
  signal: { ...having("an AbortSignal", "aborted"), remote: "stays", incidental: true },
  timeoutMs: { ...atLeast(0), ...limit },
  maxSteps: { ...atLeast(1), ...limit, nested: "outermost" },
  maxTotalTokens: { ...atLeast(0), ...limit },
  maxCost: { ...atLeast(0), ...limit },
  price: {
    expected:
      "{ input, output, cacheRead?, cacheWrite? } in dollars for a million tokens, or such prices by model id",
    test: (value) => isPrice(value) || (typeof value === "object" && Object.values(value!).every(isPrice)),
    ...setting,
    incidental: true,
  },
  rateLimit: {
    expected:
      "{ requests, tokens, perMs }, with perMs and one or both of the others as whole numbers above 0",
    test: isRateLimit,
    ...sent,
    incidental: true,
  },
  maxToolResultChars: { ...atLeast(1), ...setting },
  compact: {
    expected: "a boolean or { atTokens, keep }, each a number of at least 1",
    test: isCompactOption,
    ...setting,
  },
  toolSearch: { ...flag, ...setting },
  split: { ...ofType("the name of a parameter", "string"), ...setting, nested: "outermost" },
  confirm: {
    ...ofType("a function that answers each call", "function"),
    nested: "inherited",
    remote: "stays",
    incidental: true,
  },
  prompt: {
    ...ofType("a function that answers each question", "function"),
    nested: "inherited",
    remote: "stays",
    incidental: true,
  },
  onEvent: {
    expected: "a function or a list of them",
    test: (value) => [value].flat().every((each) => typeof each === "function"),
    merge: join,
    remote: "stays",
    incidental: true,
  },
  debug: { ...flag, nested: "outermost", remote: "stays", incidental: true },
  detached: { ...flag, remote: "stays", incidental: true },
  env: { ...ofType("an object", "object"), resume: "neededIfGiven", ofProcess: true, incidental: true },
};

/** A checked copy. A misspelt limit or handler must not pass unnoticed in plain JavaScript. */
export function checkOptions<T extends object>(options: T, place: string): T {
  for (const [key, value] of Object.entries(options)) {
    if (!Object.hasOwn(OPTIONS, key)) refuseOption(place, key, Object.keys(OPTIONS));
    const { expected, test } = OPTIONS[key as keyof Options];
    if (value !== undefined && ((value === null && key !== "inject") || !test(value)))
      refuse(place, `the option "${key}" must be ${expected}.`);
  }
  return { ...options };
}

/** Later layers win or add up, as the table says. `undefined` means "not given". */
export function mergeOptions(layers: readonly Layer[]): Merged {
  const merged: Record<string, unknown> = {};
  for (const layer of layers) {
    for (const key in layer) {
      const value = layer[key as keyof Options];
      if (value === undefined) continue;
      const { merge } = OPTIONS[key as keyof Options];
      merged[key] = merge ? merge(merged[key] as never, value as never) : value;
    }
  }
  return merged;
}

/** The options of a layer whose rule passes a test. */
export function pick(layer: Layer, test: (rule: OptionRule) => boolean): Merged {
  return Object.fromEntries(Object.entries(layer).filter(([key]) => test(OPTIONS[key as keyof Options])));
}

/** JSON has no Infinity. */
export function storedValue(value: unknown): unknown {
  return value === Infinity ? Number.MAX_SAFE_INTEGER : value;
}

export function namesModel({ model, baseURL, apiKey }: ModelChoice): boolean {
  return model !== undefined || baseURL !== undefined || apiKey !== undefined;
}
