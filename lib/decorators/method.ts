import { accepted } from "../accepted";
import { LlmethodError } from "../errors";
import { ask } from "../middleware/approval/human";
import { contextFor } from "../options/context";
import type { Layer, Merged, Options } from "../options/options";
import { optionsOf } from "../options/resolve";
import { unwrap } from "../options/with-options";
import { takeSnapshot } from "../references/snapshot";
import type { ActiveRun } from "../run/context";
import { adoptModel, runLoop } from "../run/loop";
import type { State } from "../run/state";
import { formatIssues, resultCodec, resultType } from "../schema";
import type { Codec, ResultCodec } from "../schema/codec/codec";
import { canonical } from "../schema/json";
import type { Encoded, JsonObject } from "../schema/types";
import { launch, startRun } from "../start";
import { iterate } from "../stream/iterate";
import type { ToolSet } from "../tool/toolset";
import { failedJob, place, type Job } from "../place";
import { capture } from "../views/helpers";
import { isObjectOrFunction } from "../views/hidden-field";
import { nest } from "../views/view";
import { compiled } from "./compiled";
import { inputMessage, systemPrompt } from "./prompt";
import { ownArguments, referencesFor, referencesOf } from "./referring";
import { hasReferringTool, membersOf, type Declaration } from "./members";
import { subclassDocs } from "./subclass-docs";
import { defaultTools, resolveTools } from "./tools";

/** One call of an `@llm` or `@human` method. */
export interface Invocation {
  instance: object;
  declaration: Declaration;
  args: unknown[];
  encoded: Encoded;
}

export interface MethodJob extends Job {
  readonly call: Invocation;
}

export function jobName({ signature, name }: Declaration): string {
  return `${signature.className}.${name}`;
}

/** `refund`, for the job `Shop.refund`. */
export function methodNameIn(job: string): string {
  return job.slice(job.indexOf(".") + 1);
}

function encodeArguments({ signature }: Declaration, args: unknown[]): Encoded {
  const encoded = accepted(compiled(signature).callArguments.encode(args), "the arguments");
  if (!signature.refers?.result && !hasReferringTool()) return encoded;
  for (const [index, { name, rest }] of signature.parameters.entries()) {
    const json = (encoded.json as JsonObject)[name];
    if (typeof json === "object" && json) takeSnapshot(json, rest ? args.slice(index) : args[index]);
  }
  return encoded;
}

function methodJob(call: Invocation, layers: readonly Layer[]): MethodJob {
  const { instance, declaration } = call;
  return {
    kind: "method",
    name: jobName(declaration),
    owner: instance,
    call,
    args: call.encoded,
    input: { values: call.args, encode: (args) => encodeArguments(declaration, args) },
    declared: declaration.llm,
    layers,
    perform(run, args, encoded) {
      // Only a queue gives a method's state `data`, and only that queue knows if the run has gone on since.
      if (run.liveState.data)
        throw new LlmethodError("setup", "this run began on a queue. Resume it through a remote view.");
      const ask = declaration.human ? askPerson : optionsOf(run).split ? askSplit : askModel;
      return ask(run, { ...call, args, encoded });
    },
    valueCodec: () => valueCodecOf(call),
    async rebuild(run, value) {
      const { returns } = optionsOf(run);
      if (!returns) return value;
      const reply = run.liveState.messages.at(-1)?.content;
      return transformedAgain(declaration, await computed(run, call, returns), reply, value);
    },
    async checkSaved(run) {
      if (run.liveState.model) adoptModel(run);
      toolsFor(call, await computed(run, call, optionsOf(run).tools)).asSaved(run.liveState.tools);
      run.conversation.output = compiled(declaration.signature).reply;
    },
  };
}

/** Carries a call's result to another process, or to a later `resume`. */
export function valueCodecOf({ declaration: { signature }, args, encoded }: Invocation): Codec {
  return (
    referencesFor({ signature, args, encoded }, [], () => [])?.stored() ?? compiled(signature).reply.value
  );
}

/** Some Standard Schemas are functions themselves. */
export const isComputed = (option: unknown): option is (self: object, ...args: unknown[]) => unknown =>
  typeof option === "function" && !("~standard" in option);

/** An option's value for this call. It may be given as a function of the instance and the arguments. */
export function computed<T>(run: ActiveRun, { instance, args }: Invocation, option: T): T | Promise<T> {
  return isComputed(option) ? run.callback((frame) => option(nest(instance, frame), ...args) as T) : option;
}

/** The method's result, narrowed by `returns` if there is one. */
export function resultOf({ signature }: Declaration, returns: Options["returns"]): ResultCodec {
  if (returns && signature.refers?.result)
    throw new LlmethodError(
      "setup",
      '"returns" cannot narrow a result that has a type parameter, a Ref or a Quote. Use "check".',
    );
  return returns ? resultCodec(resultType(signature), returns) : compiled(signature).reply;
}

/**
 * JSON cannot hold all that a transform in `returns` may make, such as a `Date`. So a `saved` value is made again from
 * the model's reply, unless it came from elsewhere, as from a `run` hook.
 */
export async function transformedAgain(
  declaration: Declaration,
  returns: Options["returns"],
  reply: string | undefined,
  saved: unknown,
): Promise<unknown> {
  if (reply === undefined || !("~standard" in Object(returns))) return saved;
  const read = await resultOf(declaration, returns).read(reply);
  const { value: codec } = compiled(declaration.signature).reply;
  return read.ok && canonical(codec.encode(read.value)) === canonical(codec.encode(saved))
    ? read.value
    : saved;
}

function toolsFor({ instance, declaration: { name } }: Invocation, tools: Merged["tools"]): ToolSet {
  return tools ? resolveTools(tools, { instance, name }) : defaultTools(instance, name);
}

function systemFor(
  { instance, declaration }: Invocation,
  instructions?: string,
  added?: Merged["system"],
): string {
  const { name, signature } = declaration;
  const inherited = subclassDocs(instance, name, signature);
  const own =
    instructions === undefined && inherited.length === 0
      ? (compiled(signature).system ??= systemPrompt(name, signature))
      : systemPrompt(name, { ...signature, doc: paragraphs([instructions ?? signature.doc, ...inherited]) });
  return added ? paragraphs([own, ...added]) : own;
}

const paragraphs = (texts: (string | undefined)[]): string => texts.filter(Boolean).join("\n\n");

/** The options that may be functions, with each function replaced by its value. */
async function computedOptions(
  run: ActiveRun,
  call: Invocation,
  { system, context, tools, returns }: Merged,
): Promise<Merged> {
  const parts: string[] = [];
  for (const part of system ?? []) parts.push(await computed(run, call, part));
  return {
    system: parts,
    context: await computed(run, call, context),
    tools: await computed(run, call, tools),
    returns: await computed(run, call, returns),
  };
}

async function askModel(run: ActiveRun, call: Invocation): Promise<unknown> {
  const { declaration, args, encoded } = call;
  const { signature, name } = declaration;
  const options = optionsOf(run);
  // A resumed run has its instructions and examples in its state.
  const begun = run.liveState.messages.length > 0;
  let given: Merged = begun ? { tools: options.tools, returns: options.returns } : options;
  if (given.system?.some(isComputed) || [given.context, given.tools, given.returns].some(isComputed))
    given = await computedOptions(run, call, given);

  const { references, tools } = referencesOf(run, { signature, args, encoded }, toolsFor(call, given.tools));
  const declared = resultOf(declaration, given.returns);
  const result = references?.result(declared) ?? declared;
  const input = inputMessage(references?.input ?? encoded);
  return await runLoop(run, {
    system: begun ? "" : systemFor(call, options.instructions, given.system),
    context: given.context && (await contextFor(run, given.context, { name, args, input, result })),
    input,
    tools,
    result,
    checks: options.check?.map((check) => (value) => check(value, ...args)),
  });
}

async function askSplit(run: ActiveRun, call: Invocation): Promise<unknown> {
  const { askInParts } = require("./split") as typeof import("./split");
  const { declaration, args } = call;
  const { returns, tools } = optionsOf(run);
  return askInParts(run, {
    signature: declaration.signature,
    args,
    result: resultOf(declaration, returns && (await computed(run, call, returns))),
    async hasEffects() {
      const offered = toolsFor(call, await computed(run, call, tools)).tools;
      const brings = run.setup.chain.some(({ user, middleware }) => user && middleware.tools);
      return brings || offered.some(({ parts }) => !parts.readOnly && !parts.hosted);
    },
    askWhole: () => askModel(run, call),
    jobFor(args, signature, layer) {
      const encoded = encodeArguments(declaration, args);
      const part = { ...call, declaration: { ...declaration, signature }, args, encoded };
      return { ...methodJob(part, [layer]), declared: undefined, perform: (run) => askModel(run, part) };
    },
  });
}

function askPerson(run: ActiveRun, { declaration, encoded }: Invocation): Promise<unknown> {
  const { name, signature, human } = declaration;
  const given = Object.entries(encoded.json as object).map(
    ([key, value]) => `${key}: ${typeof value === "string" ? value : JSON.stringify(value)}`,
  );
  const { value } = (run.conversation.output = compiled(signature).reply);
  return ask(run, "answer", {
    message: [signature.doc ?? name, ...given].join("\n"),
    answer: value,
    sensitive: human?.sensitive === true,
  });
}

/** What an `@llm` or `@human` method does in place of its body. */
export function invoke(self: unknown, declaration: Declaration, args: unknown[]): unknown {
  const { delivery } = declaration.signature;
  const receiver = isObjectOrFunction(self) ? unwrap(capture(self, declaration.name) as object) : undefined;
  let job: Job;
  try {
    if (!receiver)
      throw new LlmethodError(
        "setup",
        "the method was called without its instance. Bind it, or wrap it in an arrow function.",
      );
    const { instance, layers } = receiver;
    job = methodJob({ instance, declaration, args, encoded: encodeArguments(declaration, args) }, layers);
  } catch (error) {
    job = failedJob(jobName(declaration), error);
  }
  if (delivery === "run") return startRun(job, receiver);
  const placed = place(job, receiver);
  return delivery === "value" ? launch(placed) : iterate((controls) => launch(placed, controls), delivery);
}

/** The job of a saved call. Its stored arguments are checked against the method's types as they are today. */
export function reviveMethod(target: object | string | null, state: State, layers: readonly Layer[]): Job {
  const instance = typeof target === "string" ? null : target;
  const member = instance && membersOf(instance).get(methodNameIn(state.method));
  const declaration =
    member &&
    [member, ...member.inherited].find((each) => jobName(each) === state.method && (each.llm || each.human));
  if (!instance || !declaration) {
    throw new LlmethodError(
      "setup",
      `this state is of ${state.method}, which the given instance does not have. Pass an instance of that class.`,
    );
  }
  const args = compiled(declaration.signature).callArguments.restore(state.args);
  if (!args.ok) {
    throw new LlmethodError(
      "setup",
      `${state.method}'s signature has changed since this state was saved, and the saved arguments no longer fit it:\n${formatIssues(args.issues)}\nResume it with the earlier code, or start again.`,
    );
  }
  return methodJob(
    {
      instance,
      declaration,
      args: ownArguments(state, declaration.signature) ?? args.value,
      encoded: state.args,
    },
    layers,
  );
}
