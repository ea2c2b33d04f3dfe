import { LlmethodError } from "../../errors";
import { Lock } from "../../lock";
import { formatIssues, userArgumentsCodec } from "../../schema";
import type { Schema } from "../../schema/types";
import type { ConfirmAnswer, Withdrawable } from "./human";
import { printable, escapeInvisible } from "../../printable";
import type { ConfirmRequest, Question } from "../../people";

interface Prompts {
  confirm: typeof import("@inquirer/confirm").default;
  input: typeof import("@inquirer/input").default;
  password: typeof import("@inquirer/password").default;
  select: typeof import("@inquirer/select").default;
}

/** One by one: the package that has them all would add 500 KB to every bundle. */
const loadPrompts = (): Prompts => ({
  confirm: require("@inquirer/confirm").default,
  input: require("@inquirer/input").default,
  password: require("@inquirer/password").default,
  select: require("@inquirer/select").default,
});

const keyboard = new Lock();

/** Concurrent calls share one keyboard, so they ask one after another. */
function inTurn<T>(dialogue: (prompts: Prompts) => Promise<T>): Promise<T> {
  if (!process.stdin.isTTY) {
    throw new LlmethodError(
      "setup",
      'A person is needed, but standard input is not a terminal. Run this in one, or give your own "confirm" and "prompt" handlers.',
    );
  }
  return keyboard.hold(() => dialogue(loadPrompts()));
}

function confirm({
  name,
  args,
  detail,
  mayHaveRun,
  signal,
}: ConfirmRequest & Withdrawable): Promise<ConfirmAnswer> {
  return inTurn(async (prompts) => {
    signal?.throwIfAborted();
    const onStderr = { output: process.stderr, signal };
    process.stderr.write(`${name} ${escapeInvisible(JSON.stringify(args, null, 2))}\n`);
    if (detail) process.stderr.write(`${escapeInvisible(detail)}\n`);
    if (mayHaveRun) process.stderr.write("This call was interrupted, and may have run already.\n");
    if (await prompts.confirm({ message: `Run ${name}?`, default: false }, onStderr)) return true;
    return {
      accept: false,
      message: await prompts.input({ message: "Tell the model why (optional):" }, onStderr),
    };
  });
}

async function askFor(
  prompts: Prompts,
  label: string,
  schema: Schema,
  question: Question & Withdrawable,
): Promise<unknown> {
  const onStderr = { output: process.stderr, signal: question.signal };
  const message = printable(label) + (schema.type === "array" ? " (as a JSON list)" : "");
  if (schema.type === "boolean") return prompts.confirm({ message, default: false }, onStderr);
  if (schema.enum) {
    const choices = schema.enum.map((value) => ({ value, name: printable(String(value)) }));
    return prompts.select({ message, choices }, onStderr);
  }
  if (schema.properties) {
    process.stderr.write(`${message}\n`);
    const answers: [string, unknown][] = [];
    for (const [key, property] of Object.entries(schema.properties)) {
      const text = property.description ? `${key} (${property.description})` : key;
      const offer = { message: printable(`Give ${text}?`), default: false };
      if (!schema.required?.includes(key) && !(await prompts.confirm(offer, onStderr))) continue;
      answers.push([key, await askFor(prompts, text, property, question)]);
    }
    return Object.fromEntries(answers);
  }
  const { $defs } = question.schema;
  const codec = userArgumentsCodec({
    type: "object",
    properties: { answer: schema },
    required: ["answer"],
    $defs,
  });
  let value: unknown;
  const validate = async (text: string): Promise<true | string> => {
    const decoded = await codec.decode({ answer: text });
    if (!decoded.ok)
      return question.sensitive ? "That does not fit." : printable(formatIssues(decoded.issues));
    value = (decoded.value[0] as { answer: unknown }).answer;
    return true;
  };
  await (question.sensitive ? prompts.password : prompts.input)({ message, validate }, onStderr);
  return value;
}

function prompt(question: Question & Withdrawable): Promise<unknown> {
  return inTurn((prompts) => askFor(prompts, question.message, question.schema, question));
}

/** The `confirm` and `prompt` handlers for a person at a terminal: `withOptions(shop, terminal)`. */
export const terminal = { confirm, prompt };
