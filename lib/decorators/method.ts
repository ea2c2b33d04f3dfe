import { LlmethodError } from "../errors";
import { failedJob, revivers, type Job } from "../run/job";
import { contextFor, converse } from "../run/loop";
import type { Options } from "../run/options";
import { accepted, ask } from "../run/people";
import { startJob, startRun } from "../run/run";
import type { Scope } from "../run/scope";
import { iterate } from "../run/streams";
import { resultCodec, resultType } from "../schema";
import type { ResultCodec } from "../schema/codec/codec";
import type { Encoded } from "../schema/types";
import { compiled } from "./compiled";
import { inputMessage, systemPrompt } from "./prompt";
import { membersOf, type Declaration } from "./store";
import { subclassDocs } from "./subclass-docs";
import { resolveTools } from "./tools";
import { unwrap, viewLayers } from "./view";

/** One call of an `@llm` or `@human` method. */
export interface Invocation {
  instance: object;
  declaration: Declaration;
  args: unknown[];
  encoded: Encoded;
  layers: readonly Options[];
}

/** A layer of options with this key has `@llm` calls performed by it, somewhere else. */
export const ELSEWHERE = Symbol("llmethod.elsewhere");
export type Performer = (scope: Scope, call: Invocation) => Promise<unknown>;

export function jobName({ signature, name }: Declaration): string {
  return `${signature.className}.${name}`;
}

function methodJob(call: Invocation): Job {
  const { instance, declaration, encoded, layers } = call;
  const elsewhere = layers.findLast((layer) => ELSEWHERE in layer) as { [ELSEWHERE]: Performer } | undefined;
  const performer = declaration.human ? askPerson : (elsewhere?.[ELSEWHERE] ?? askModel);
  return {
    kind: "method",
    name: jobName(declaration),
    owner: instance,
    signature: compiled(declaration.signature).fingerprint,
    args: encoded,
    declared: declaration.llm,
    layers,
    perform: (scope) => performer(scope, call),
  };
}

/** An option's value for this call, if it is given as a function of the instance and the arguments. */
export function computed(scope: Scope, call: Invocation, option: unknown): Promise<unknown> | undefined {
  // Some Standard Schemas are functions themselves.
  if (typeof option !== "function" || "~standard" in option) return undefined;
  return scope.callback(() => option(call.instance, ...call.args) as unknown);
}

/** The method's result, narrowed by `returns` if there is one. */
export function resultOf({ signature }: Declaration, returns: Options["returns"]): ResultCodec {
  return returns ? resultCodec(resultType(signature), returns) : compiled(signature).reply;
}

async function askModel(scope: Scope, call: Invocation): Promise<unknown> {
  const { instance, declaration, args, encoded } = call;
  const { name, signature } = declaration;
  const parts = compiled(signature);
  const options = { ...scope.options } as Record<string, unknown>;
  const begun = scope.state.messages.length > 0;
  for (const key of begun ? ["tools", "returns"] : ["system", "context", "tools", "returns"]) {
    const value = computed(scope, call, options[key]);
    if (value) options[key] = await value;
  }
  const { system, context, tools = [instance], returns, check } = options as Options;
  const input = inputMessage(encoded);
  const result = resultOf(declaration, returns);
  parts.system ??= systemPrompt(name, signature);
  const instructions = [parts.system, ...subclassDocs(instance, name, signature)].join("\n\n");
  return converse(scope, {
    system: system && !begun ? `${instructions}\n\n${system}` : instructions,
    context: context && (await contextFor(scope, context, { name, args, input, result })),
    input,
    tools: resolveTools(tools, { instance, name }),
    result,
    check: check && ((value) => check(value, ...args)),
  });
}

function askPerson(scope: Scope, { declaration, encoded }: Invocation): Promise<unknown> {
  const { name, signature, human } = declaration;
  const given = Object.entries(encoded.json as object).map(
    ([key, value]) => `${key}: ${typeof value === "string" ? value : JSON.stringify(value)}`,
  );
  scope.output = compiled(signature).reply;
  return ask(scope, "answer", {
    message: [signature.doc ?? name, ...given].join("\n"),
    answer: scope.output.value,
    sensitive: human?.sensitive === true,
  });
}

/** What an `@llm` or `@human` method does in place of its body. */
export function invoke(self: unknown, declaration: Declaration, args: unknown[]): unknown {
  const { signature } = declaration;
  let job: Job;
  try {
    if (Object(self) !== self) {
      throw new LlmethodError(
        "setup",
        "the method was called without its instance. Bind it, or wrap it in an arrow function.",
      );
    }
    const { instance, layers } = unwrap(self as object);
    const encoded = accepted(compiled(signature).callArguments.encode(args), "the arguments");
    job = methodJob({ instance, declaration, args, encoded, layers: [...viewLayers(instance), ...layers] });
  } catch (error) {
    job = failedJob(jobName(declaration), error);
  }
  if (signature.delivery === "value") return startJob(job);
  return signature.delivery === "run" ? startRun(job) : iterate(job, signature.delivery);
}

revivers.set("method", (target, state, layers) => {
  const instance = typeof target === "string" ? null : target;
  const member = instance && membersOf(instance).get(state.method.slice(state.method.indexOf(".") + 1));
  const declaration =
    member &&
    [member, ...member.inherited].find((each) => jobName(each) === state.method && (each.llm || each.human));
  if (!instance || !declaration) {
    throw new LlmethodError(
      "setup",
      `this state is of ${state.method}, which the given instance does not have. Pass an instance of that class.`,
    );
  }
  const parts = compiled(declaration.signature);
  // Arguments of a changed signature may not restore, and the run refuses it by name as it starts.
  const args =
    parts.fingerprint === state.signature
      ? accepted(parts.callArguments.restore(state.args), "the saved arguments")
      : [];
  return methodJob({ instance, declaration, args, encoded: state.args, layers });
});
