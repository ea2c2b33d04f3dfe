import { computed, resultOf, type Invocation } from "../decorators/method";
import { inputMessage } from "../decorators/prompt";
import { LlmethodError } from "../errors";
import { contextFor } from "../run/loop";
import { configured } from "../run/configure";
import { mergeOptions, type Options } from "../run/options";
import type { Scope } from "../run/scope";

/** `stays`: the producer sees to it. Otherwise: whether a value can be sent, and what to do if it cannot. */
type Rule = "stays" | { sends(value: unknown): boolean; instead?: string };

const always: Rule = { sends: () => true };
const never: Rule = { sends: () => false };

const rules: Record<keyof Options, Rule> = {
  model: { sends: (model) => typeof model === "string", instead: "Give the model's name" },
  apiKey: never,
  baseURL: never,
  temperature: always,
  maxTokens: always,
  providerOptions: always,
  cache: { sends: (cache) => typeof cache === "boolean", instead: "Give true or false" },
  system: { sends: (system) => typeof system === "string", instead: "Give a string" },
  context: { sends: (context) => typeof context === "object", instead: "Give messages or a FewShot" },
  chat: { ...never, instead: 'Pass the earlier messages as "context"' },
  tools: {
    sends: (tools) => Array.isArray(tools) && tools.every((tool) => typeof tool === "string"),
    instead: "List the names of the instance's own tools",
  },
  inject: { ...never, instead: "Pass what varies as an argument" },
  returns: {
    sends: (schema) => typeof schema === "object" && !("~standard" in schema!),
    instead: "Give JSON Schema",
  },
  check: never,
  maxRepairs: always,
  canDecline: always,
  signal: "stays",
  timeoutMs: always,
  maxSteps: always,
  maxTotalTokens: always,
  maxToolResultChars: always,
  confirm: "stays",
  prompt: "stays",
  onEvent: "stays",
  debug: "stays",
  env: never,
};

/** In `configure`, these describe the process. Each worker has its own. */
const OF_THE_PROCESS = new Set([
  "model",
  "apiKey",
  "baseURL",
  "cache",
  "env",
  "tools",
  "inject",
  "check",
  "returns",
]);

/** A FewShot is code, so it chooses its messages here. They depend on how the result goes on the wire. */
async function examples(
  scope: Scope,
  call: Invocation,
  context: Options["context"],
): Promise<Options["context"]> {
  const { declaration, args, encoded } = call;
  const { returns } = scope.options;
  const result = resultOf(
    declaration,
    (await (computed(scope, call, returns) ?? returns)) as Options["returns"],
  );
  return contextFor(scope, context, { name: declaration.name, args, input: inputMessage(encoded), result });
}

/** The options of a call that a worker must be sent. Any that would be lost on the way is refused. */
export async function travelling(
  scope: Scope,
  call: Invocation,
  timeoutMs: number | undefined,
): Promise<Options> {
  const { declaration, layers } = call;
  const asked = mergeOptions(layers);
  const general = mergeOptions(configured());
  const sent: Record<string, unknown> = {};
  for (const [key, value] of Object.entries({ ...scope.options, timeoutMs }) as [keyof Options, unknown][]) {
    const rule = rules[key];
    if (rule === "stays" || value === undefined) continue;
    const workerHasIt =
      value === declaration.llm?.[key] || (value === general[key] && OF_THE_PROCESS.has(key));
    if (workerHasIt && key !== "chat" && !(key in asked && rule.sends(value))) continue;
    if (!rule.sends(value)) {
      const workers = "on the workers, with withOptions or configure";
      const fix = rule.instead ? `${rule.instead}, or set it ${workers}` : `Set it ${workers}`;
      throw new LlmethodError("setup", `the option "${key}" cannot travel to a worker. ${fix}.`);
    }
    // JSON has no Infinity.
    sent[key] = value === Infinity ? Number.MAX_SAFE_INTEGER : value;
  }
  const options = sent as Options;
  if (options.context) options.context = await examples(scope, call, options.context);
  return options;
}
