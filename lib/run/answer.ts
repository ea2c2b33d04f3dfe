import { LlmethodError } from "../errors";
import type { UserMessage } from "../models/model";
import { formatIssues, withoutData } from "../schema";
import type { ResultCodec } from "../schema/codec/codec";
import type { Checked } from "../schema/types";
import type { ActiveRun } from "./context";

const DEFAULT_MAX_REPAIRS = 2;

/** `true`, or a message that tells the model what is wrong. */
export type Verdict = boolean | string;

/** What an answer must pass. */
export interface Expected {
  result: ResultCodec;
  /** Each judges an answer that fits its type, in turn. */
  checks?: readonly ((value: unknown) => Verdict | Promise<Verdict>)[];
}

/** Follows an answer that was not accepted with a message that asks for another. */
export function reject({ liveState: state }: Pick<ActiveRun, "liveState">, message: UserMessage): void {
  const length = state.messages.push(message);
  (state.rejected ??= []).push(length - 2, length - 1);
}

/** The value of an answer, or undefined if it has gone back to the model for repair. */
export async function judge(
  run: ActiveRun,
  { result, checks }: Expected,
  answer: string,
): Promise<{ value: unknown } | undefined> {
  const { liveState: state, options, conversation } = run;
  const { messages, rejected } = state;
  const repeated = rejected?.at(-2) === messages.length - 3 && messages.at(-3)!.content === answer;
  const read = await run.race(result.read(answer, { tools: state.offered ?? state.tools, repeated }));
  const judged = read.ok && checks?.length ? await check(run, checks, read.value) : read;
  if (judged.ok) return judged;

  const { issues, value } = judged;
  const content = `That answer was not accepted:\n${formatIssues(issues)}\nReply with the whole corrected answer, and nothing else.`;
  reject(run, { role: "user", content });
  // With tools on offer the schema may only have been described. The repair leaves them out, so that it is enforced.
  if (!read.ok && !read.notAnAnswer && (state.unconstrained || state.enforce)) state.enforce = true;
  else delete state.enforce;

  if (state.repairs < (options.maxRepairs ?? DEFAULT_MAX_REPAIRS) && !conversation.committed) {
    state.repairs++;
    await run.emit({ type: "repair", issues });
    return undefined;
  }
  const tries = state.repairs + 1;
  // A resumed run gets its repairs afresh.
  state.repairs = 0;
  const paths = [
    ...new Set(issues.map(({ path }) => withoutData(path, result.value.schema) || "the result")),
  ];
  const where = paths.slice(0, 10).join(", ") + (paths.length > 10 ? ` and ${paths.length - 10} more` : "");
  throw new LlmethodError(
    "invalid_output",
    `after ${tries} ${tries === 1 ? "try" : "tries"}, ${where} still ${read.ok ? "fails the check" : "does not fit the declared type"} (see error.issues and error.value). Say more in the doc comments, add examples, raise maxRepairs or use a stronger model.`,
    { value, issues },
  );
}

/** Asks each check in turn, until one refuses the value. */
export async function check(
  run: ActiveRun,
  checks: NonNullable<Expected["checks"]>,
  value: unknown,
): Promise<Checked> {
  for (const each of checks) {
    const verdict = await run.callback(() => each(value));
    if (verdict === true) continue;
    if (verdict !== false && typeof verdict !== "string") {
      throw new LlmethodError(
        "setup",
        `"check" must answer true, or a message for the model, and not ${typeof verdict}.`,
      );
    }
    return { ok: false, value, issues: [{ path: "", message: verdict || "It failed the caller's check." }] };
  }
  return { ok: true, value };
}
