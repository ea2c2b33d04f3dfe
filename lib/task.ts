import { referencesOf } from "./decorators/referring";
import { resolveTools } from "./decorators/tools";
import { LlmethodError } from "./errors";
import { contextFor } from "./options/context";
import type { Layer, Options } from "./options/options";
import { optionsOf } from "./options/resolve";
import { checkOptions } from "./options/table";
import type { ActiveRun } from "./run/context";
import { adoptModel, runLoop } from "./run/loop";
import type { State } from "./run/state";
import { resultCodec } from "./schema";
import type { ResultCodec } from "./schema/codec/codec";
import type { Schema, StandardSchema, UserSchema } from "./schema/types";
import { startRun } from "./start";
import type { Run } from "./stream/run";
import type { Job } from "./place";

export type TaskOutcome<T = unknown> =
  { error?: undefined; result: T; message: string } | { error: true; result?: undefined; message: string };

export interface TaskOptions<T = unknown> extends Omit<Options, "canDecline" | "split"> {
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

async function perform(run: ActiveRun, text: string): Promise<TaskOutcome> {
  const { instructions = SYSTEM, system = [], context, tools = [], returns, check } = optionsOf(run);
  const call = { args: [text], encoded: encodeText([text]) };
  const input = { role: "user", content: text } as const;
  const result = outcomeCodec(returns);
  try {
    return (await runLoop(run, {
      system: [instructions, ...system].filter(Boolean).join("\n\n"),
      context: await contextFor(run, context, { name: "task", args: [text], input, result }),
      input,
      tools: referencesOf(run, call, resolveTools(tools)).tools,
      result,
      checks: check?.map((each) => (outcome) => each((outcome as TaskOutcome).result, text)),
    })) as TaskOutcome;
  } catch (error) {
    if (!(error instanceof LlmethodError && error.code === "declined")) throw error;
    run.conversation.output = undefined;
    return { error: true, message: String(error.value) };
  }
}

function encodeText([text]: unknown[]): Job["args"] {
  if (typeof text !== "string" || text.trim() === "")
    throw new LlmethodError("setup", "task: the first argument must be the text of the job.");
  return { json: { text } };
}

function taskJob(text: string, layers: readonly Layer[]): Job {
  return {
    kind: "task",
    name: "task",
    args: encodeText([text]),
    input: { values: [text], encode: encodeText },
    layers: [...layers, { canDecline: true }],
    thinksAloud: true,
    perform: (run, [given]) => perform(run, given as string),
    async checkSaved(run) {
      adoptModel(run);
      resolveTools(optionsOf(run).tools ?? []).asSaved(run.liveState.tools);
    },
  };
}

/** Has a model do a job described in words, with no class and no build step. It may say that it cannot. */
export function task<T = unknown>(text: string, options: TaskOptions<T> = {}): Run<TaskOutcome<T>> {
  if ((options as Options).split !== undefined)
    throw new LlmethodError("setup", 'task: "split" needs an @llm method that returns a list.');
  return startRun(taskJob(text, [checkOptions(options, "task")]));
}

export function reviveTask(_target: unknown, { args }: State, layers: readonly Layer[]): Job {
  return taskJob((args.json as { text: string }).text, layers);
}
