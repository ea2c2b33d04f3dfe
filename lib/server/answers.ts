import type { Schema } from "../index";
import { formatIssues, userArgumentsCodec, withoutValues } from "../internal";
import { copyOf, type Part, type Reply, type ToolPart } from "./reply";
import { approvalOf, badRequest, fieldsOf, type Answer } from "./request";

type Answers = ReadonlyMap<string, Answer>;

export const isAskedBy = (answers: Answers) => (part: Part) =>
  part.type === "tool" && part.asks !== undefined && answers.has(part.id);

/** The calls that these answers are the first to settle. */
export function settledBy(answers: Answers, { status, parts }: Reply): ToolPart[] {
  const asked = status === "paused" ? (parts.filter(isAskedBy(answers)) as ToolPart[]) : [];
  return asked.filter(({ state }) => state === "waiting");
}

/** How many parts a client has if it gives these answers: all that there were at their pause. */
export function partsSeen(answers: Answers, { parts }: Reply): number {
  const isOfPause = (part: Part | undefined): boolean =>
    (part?.type === "tool" && part.asks !== undefined) || (part?.type === "data" && part.name === "approval");
  let count = parts.findLastIndex(isAskedBy(answers)) + 1;
  while (isOfPause(parts[count])) count++;
  return count;
}

/** An answer that does not fit is refused here, so that the question stays open. */
async function checkedValue({ input }: ToolPart, value: unknown): Promise<unknown> {
  const { $defs, ...answer } = input!.schema as Schema;
  const codec = userArgumentsCodec({ type: "object", properties: { answer }, required: ["answer"], $defs });
  const decoded = await codec.decode({ answer: value });
  if (!decoded.ok) badRequest(`The answer does not fit:\n${formatIssues(withoutValues(decoded.issues))}`);
  return value;
}

/**
 * The reply as it goes on, and the answers for `resume`. Of an approval only the verdict and the reason are taken,
 * never a result or other arguments. It is undefined if a question was cancelled, since the run cannot go on.
 */
export async function takeAnswers(
  answers: Answers,
  paused: Reply,
): Promise<{ reply: Reply; given: Record<string, unknown> } | undefined> {
  const reply: Reply = { ...copyOf(paused), status: "running", resumes: paused.resumes + 1 };
  const given: Record<string, unknown> = {};
  for (const part of settledBy(answers, paused)) {
    const answer = answers.get(part.id)!;
    let state: ToolPart["state"] = "done";
    if (part.asks === "approval") {
      const sent = "value" in answer ? answer.value : "cancelled" in answer ? false : answer;
      const { approved, reason } = approvalOf(
        typeof sent === "boolean" ? { approved: sent } : fieldsOf(sent),
      );
      given[part.id] = { accept: approved, message: reason };
      state = approved ? "running" : "denied";
    } else if ("cancelled" in answer) return undefined;
    else given[part.id] = await checkedValue(part, fieldsOf(answer).value);
    reply.parts[reply.parts.indexOf(part)] = { ...part, state };
  }
  return { reply, given };
}
