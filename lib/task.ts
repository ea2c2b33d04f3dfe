import { resolveTools } from "./decorators";
import { LlmethodError } from "./errors";
import { revivers, type Job } from "./run/job";
import { contextFor, converse } from "./run/loop";
import { checkOptions, type Options } from "./run/options";
import { startRun, type Run } from "./run/run";
import type { Scope } from "./run/scope";
import { resultCodec } from "./schema";
import type { ResultCodec } from "./schema/codec/codec";
import type { Schema, StandardSchema, UserSchema } from "./schema/types";

export type TaskOutcome<T = unknown> =
  { error?: undefined; result: T; message: string } | { error: true; result?: undefined; message: string };

export interface TaskOptions<T = unknown> extends Omit<Options, "canDecline"> {
  /** The schema of `result`. By default, any JSON. */
  returns?: StandardSchema<T> | UserSchema<T>;
}

const SYSTEM = "Do the user's task, with the tools where they help. When it is done, reply with its result.";

const outcomeSchema = (result: Schema): Schema => ({
  type: "object",
  properties: {
    result,
    message: { type: "string", description: "What you did, in a sentence, for the user." },
  },
  required: ["result", "message"],
  additionalProperties: false,
});

let anyOutcome: ResultCodec | undefined;

function outcomeCodec(returns: UserSchema | undefined): ResultCodec {
  const outer = (anyOutcome ??= resultCodec({ schema: outcomeSchema({}) }));
  if (!returns) return outer;
  const inner = resultCodec({ schema: {} }, returns).value;
  const { $defs, ...result } = inner.schema;
  return {
    schema: { ...outcomeSchema(result), ...($defs && { $defs }) },
    value: outer.value,
    item: undefined,
    outline: outer.outline,
    write: (value) => outer.write(value),
    async read(text, options) {
      const read = await outer.read(text, options);
      if (!read.ok) return read;
      const outcome = read.value as TaskOutcome;
      const decoded = await inner.decode(outcome.result);
      if (decoded.ok) return { ok: true, value: { ...outcome, result: decoded.value } };
      const issues = decoded.issues.map(({ path, message }) => ({
        path: `result${/^\w/.test(path) ? "." : ""}${path}`,
        message,
      }));
      return { ok: false, issues, value: outcome };
    },
  };
}

async function perform(scope: Scope, text: string): Promise<TaskOutcome> {
  const { system, context, tools = [], returns, check } = scope.options;
  const input = { role: "user", content: text } as const;
  const result = outcomeCodec(returns);
  try {
    return (await converse(scope, {
      system: system ? `${SYSTEM}\n\n${system}` : SYSTEM,
      context: await contextFor(scope, context, { name: "task", args: [text], input, result }),
      input,
      tools: resolveTools(tools),
      result,
      check: check && ((outcome) => check((outcome as TaskOutcome).result, text)),
      thinksAloud: true,
    })) as TaskOutcome;
  } catch (error) {
    if (!(error instanceof LlmethodError && error.code === "declined")) throw error;
    scope.output = undefined;
    return { error: true, message: String(error.value) };
  }
}

function taskJob(text: string, layers: readonly Options[]): Job {
  return {
    kind: "task",
    name: "task",
    signature: "",
    args: { json: { text } },
    layers: [...layers, { canDecline: true }],
    perform: (scope) => perform(scope, text),
  };
}

/** Has a model do a job described in words, with no class and no build step. It may say that it cannot. */
export function task<T = unknown>(text: string, options: TaskOptions<T> = {}): Run<TaskOutcome<T>> {
  if (typeof text !== "string" || text.trim() === "") {
    throw new LlmethodError("setup", "task: the first argument must be the text of the job.");
  }
  return startRun(taskJob(text, [checkOptions(options, "task")]));
}

revivers.set("task", (_, state, layers) => taskJob((state.args.json as { text: string }).text, layers));
