import { accepted } from "../accepted";
import { LlmethodError } from "../errors";
import { ask } from "../middleware/approval/human";
import { contextFor } from "../options/context";
import type { Layer, Merged, Options } from "../options/options";
import { optionsOf } from "../options/resolve";
import { unwrap } from "../options/with-options";
import type { ActiveRun } from "../run/context";
import { adoptModel, runLoop } from "../run/loop";
import type { State } from "../run/state";
import { formatIssues, resultCodec, resultType } from "../schema";
import type { Codec, ResultCodec } from "../schema/codec/codec";
import type { Encoded } from "../schema/types";
import { launch, startRun } from "../start";
import { iterate } from "../stream/iterate";
import type { ToolSet } from "../tool/toolset";
import { failedJob, place, type Job } from "../views/place";
import { capture, nest } from "../views/view";
import { compiled } from "./compiled";
import { inputMessage, systemPrompt } from "./prompt";
import { ownArguments, referencesFor, referencesOf } from "./referring";
import { membersOf, type Declaration } from "./store";
import { subclassDocs } from "./subclass-docs";
import { resolveTools } from "./tools";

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

function encodeArguments({ signature }: Declaration, args: unknown[]): Encoded {
  return accepted(compiled(signature).callArguments.encode(args), "the arguments");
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
    perform: (run, args, encoded) =>
      (declaration.human ? askPerson : optionsOf(run).split ? askSplit : askModel)(run, {
        ...call,
        args,
        encoded,
      }),
    valueCodec: () => valueCodecOf(call),
    async checkSaved(run) {
      if (run.liveState.model) adoptModel(run);
      (await toolsFor(run, call)).asSaved(run.liveState.tools);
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

/** An option's value for this call. It may be given as a function of the instance and the arguments. */
export function computed<T>(run: ActiveRun, { instance, args }: Invocation, option: T): T | Promise<T> {
  // Some Standard Schemas are functions themselves.
  if (typeof option !== "function" || "~standard" in option) return option;
  return run.callback((frame) => option(nest(instance, frame), ...args) as T);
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

async function toolsFor(run: ActiveRun, call: Invocation): Promise<ToolSet> {
  const { instance, declaration } = call;
  const { tools } = optionsOf(run);
  return resolveTools((tools && (await computed(run, call, tools))) ?? [instance], {
    instance,
    name: declaration.name,
  });
}

async function systemFor(
  run: ActiveRun,
  call: Invocation,
  { system = [], instructions }: Merged,
): Promise<string> {
  const { name, signature } = call.declaration;
  const docs = [instructions ?? signature.doc, ...subclassDocs(call.instance, name, signature)];
  const own =
    instructions === undefined && docs.length === 1
      ? (compiled(signature).system ??= systemPrompt(name, signature))
      : systemPrompt(name, { ...signature, doc: docs.filter(Boolean).join("\n\n") });
  const added: (string | undefined)[] = [];
  for (const part of system) added.push(await computed(run, call, part));
  return added.length === 0 ? own : [own, ...added].filter(Boolean).join("\n\n");
}

async function askModel(run: ActiveRun, call: Invocation): Promise<unknown> {
  const { declaration, args, encoded } = call;
  const options = optionsOf(run);
  // A resumed run has its instructions and examples in its state.
  const begun = run.liveState.messages.length > 0;
  const system = begun ? "" : await systemFor(run, call, options);
  const context = begun ? undefined : options.context && (await computed(run, call, options.context));
  const { signature } = declaration;
  const { references, tools } = referencesOf(run, { signature, args, encoded }, await toolsFor(run, call));
  const declared = resultOf(declaration, options.returns && (await computed(run, call, options.returns)));
  const result = references?.result(declared) ?? declared;
  const input = inputMessage(references?.input ?? encoded);
  return runLoop(run, {
    system,
    context: context && (await contextFor(run, context, { name: declaration.name, args, input, result })),
    input,
    tools,
    result,
    checks: options.check?.map((check) => (value) => check(value, ...args)),
  });
}

async function askSplit(run: ActiveRun, call: Invocation): Promise<unknown> {
  const { askInParts } = require("./split") as typeof import("./split");
  const { declaration, args } = call;
  const { returns } = optionsOf(run);
  return askInParts(run, {
    signature: declaration.signature,
    args,
    result: resultOf(declaration, returns && (await computed(run, call, returns))),
    askWhole: () => askModel(run, call),
    jobFor(args, layer) {
      const part = { ...call, args, encoded: encodeArguments(declaration, args) };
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
  const receiver = Object(self) === self ? unwrap(capture(self, declaration.name) as object) : undefined;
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
