import { listModels as listModelsOf, type ModelChoice } from "../models";
import type { Layer, Merged, Options } from "./options";
import { checkOptions, mergeOptions, namesModel } from "./table";

/** Each choice of model, host or key stays a layer of its own, so that a key does not follow a later one. */
let choices: ModelChoice[] = [];
let others: Merged = {};
let layers: Layer[] = [];

/** What was meant for a model or a host goes with it. */
const CLEARED_WITH = {
  model: ["model", "baseURL", "apiKey"],
  baseURL: ["baseURL", "apiKey"],
  apiKey: ["apiKey"],
} as const;

/** What `configure` has set, weakest first. */
export function configured(): readonly Layer[] {
  return temporary.size === 0 ? layers : [...layers, ...temporary.keys()];
}

/** Layers that the library adds for a while, each with the number of its users. */
const temporary = new Map<Layer, number>();

/** Puts a layer above those of `configure`, until the function that it returns is called. */
export function addLayer(layer: Layer): () => void {
  temporary.set(layer, (temporary.get(layer) ?? 0) + 1);
  return () => {
    const users = temporary.get(layer)! - 1;
    if (users > 0) temporary.set(layer, users);
    else temporary.delete(layer);
  };
}

/**
 * Sets options for every call in the process, on top of earlier ones. `undefined` clears an option, and with a
 * `model` or `baseURL` also the key that was given for it.
 */
export function configure(options: Options): void {
  const { model, baseURL, apiKey, ...rest } = checkOptions(options, "configure");
  for (const key of ["model", "baseURL", "apiKey"] as const) {
    const first = choices.findIndex((choice) => key in choice);
    if (first < 0 || !(key in options) || options[key] !== undefined) continue;
    const cleared = Object.fromEntries(CLEARED_WITH[key].map((name) => [name, undefined]));
    choices = choices.map((choice, index) =>
      index < first ? choice : mergeOptions([{ ...choice, ...cleared }]),
    );
  }
  const added = mergeOptions([{ model, baseURL, apiKey }]);
  if (supersedes(added, choices.at(-1) ?? {})) choices.pop();
  choices = [...choices, added].filter(namesModel);
  const kept = Object.entries(others).filter(
    ([key]) => !(key in rest) || rest[key as keyof typeof rest] !== undefined,
  );
  others = mergeOptions([Object.fromEntries(kept), rest]);
  layers = [others, ...choices];
}

/** Keeps the layers few in a program that configures again and again. */
function supersedes(next: ModelChoice, last: ModelChoice): boolean {
  const keys = Object.keys(last);
  if (!keys.every((key) => key in next)) return false;
  const sameServer = next.model === last.model && next.baseURL === last.baseURL;
  return sameServer || keys.join() === "model" || Object.keys(next).length === 3;
}

/** The models on the server that `choice`, `configure` or the environment names, as the `model` option takes them. */
export function listModels(choice: ModelChoice = {}): Promise<string[]> {
  return listModelsOf(...layers, choice);
}
