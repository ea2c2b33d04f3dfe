import { accepted } from "../../accepted";
import { blame, Pause } from "../../run/context";
import type { OpenCall, RunContext } from "../../run/middleware";
import type { ConfirmRequest, Pending, Question } from "../../people";
import { withoutValues } from "../../schema";
import type { Codec } from "../../schema/codec/codec";
import { copyJson } from "../../schema/json";
import type { Checked, Encoded } from "../../schema/types";
import { enter } from "../../views/ambient";
import { hideAnswer } from "../secrets";

/** Deny with a reason, edit the arguments, or supply the result in place of running the tool. */
export type ConfirmAnswer = boolean | { accept: boolean; message?: string; args?: object; result?: unknown };

export interface Withdrawable {
  /** Aborted once the answer is no longer wanted. */
  readonly signal?: AbortSignal;
}

export interface ApprovalOptions {
  /** Approves calls of tools marked `confirm`. Without it, such a call pauses the run. */
  confirm?: (call: ConfirmRequest & Withdrawable) => ConfirmAnswer | Promise<ConfirmAnswer>;
  /** Answers `@human()` methods. Without it, such a call pauses the run. */
  prompt?: (question: Question & Withdrawable) => unknown;
}

export type ApprovalRun = RunContext<ApprovalOptions>;

/** The answer that was given to `resume`, or else the handler's. With neither, the run pauses. */
export async function awaitHuman(run: ApprovalRun, pending: Pending, call?: OpenCall): Promise<unknown> {
  const { answers } = run.shared;
  if (Object.hasOwn(answers, pending.id)) return answers[pending.id];
  await run.emit(pending.type === "confirm" ? { ...pending, callId: pending.id } : pending);
  const { type, ...request } = copyJson(pending);
  const handler = run.options[type] as ((request: object) => unknown) | undefined;
  if (!handler) {
    if (call) call.pending = [pending];
    throw new Pause([pending]);
  }
  // Not enumerable, so that the request stays plain JSON.
  Object.defineProperty(request, "signal", { get: () => (call ?? run).signal });
  const answered = (async () => {
    try {
      return await enter({ waiter: run }, () => handler(request));
    } catch (error) {
      if (!(call ?? run).signal.aborted) blame(run, error, ({ options }) => options[type] === handler);
      throw error;
    }
  })();
  return (call ?? run).race(answered);
}

/** A handler answers with the program's own values, such as a Date, and a web form with JSON. */
export async function encodeAnswer(codec: Codec, given: unknown): Promise<Checked<Encoded>> {
  const encoded = codec.encode(given);
  if (encoded.ok && encoded.value.media?.length) return encoded;
  const decoded = await codec.decode(encoded.ok ? encoded.value.json : given);
  return decoded.ok ? codec.encode(decoded.value) : { ...decoded, issues: withoutValues(decoded.issues) };
}

export interface Ask {
  message: string;
  answer: Codec;
  sensitive: boolean;
}

/** Gets a value from a person, once for each `key` in a run. It may pause the run. */
export async function ask(
  run: ApprovalRun,
  key: string,
  { message, answer, sensitive }: Ask,
): Promise<unknown> {
  const record = (run.liveState.slots[key] ??= {});
  const isNew = !record.answer;
  if (!record.answer) {
    const given = await awaitHuman(run, {
      type: "prompt",
      id: `${run.id}-${key}`,
      message,
      schema: answer.schema,
      sensitive,
    });
    record.answer = accepted(await encodeAnswer(answer, given), "the answer", sensitive);
  }
  if (sensitive) hideAnswer(run, record.answer.json);
  // A sensitive answer is stored only if it goes to the model.
  if (isNew && (!sensitive || run.asTool !== undefined)) await run.save();
  return accepted(answer.restore(record.answer), "the stored answer", sensitive);
}
