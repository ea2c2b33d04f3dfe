import { LlmethodError } from "../errors";
import { formatIssues } from "../schema";
import type { Codec } from "../schema/codec/codec";
import { asJson, copyJson } from "../schema/json";
import type { Checked, Encoded } from "../schema/types";
import type { Lifetime } from "./lifetime";
import type { ConfirmAnswer } from "./options";
import type { Scope } from "./scope";
import { Pause, type ConfirmRequest, type Decision, type Pending } from "./state";
import type { Tool } from "./tool";

/** The answer given to `resume`, else the handler's, else a pause. */
export async function hear(scope: Scope, pending: Pending, lifetime = scope.lifetime): Promise<unknown> {
  const { answers } = scope.shared;
  if (Object.hasOwn(answers, pending.id)) return answers[pending.id];
  await scope.emit(() => (pending.type === "confirm" ? { ...pending, callId: pending.id } : pending));
  const { type, ...request } = copyJson(pending);
  const handler = scope.options[type] as ((request: object) => unknown) | undefined;
  if (!handler) throw new Pause([pending]);
  // Not enumerable, so that the request stays plain JSON.
  Object.defineProperty(request, "signal", { get: () => lifetime.signal });
  return scope.consult(type, () => handler(request));
}

/** `secret` keeps the value out of the message. */
export function accepted<T>(checked: Checked<T>, what: string, secret = false): T {
  if (checked.ok) return checked.value;
  const detail = secret ? "." : `:\n${formatIssues(checked.issues)}`;
  throw new LlmethodError("setup", `${what} must fit the declared type${detail}`, { issues: checked.issues });
}

/** A handler answers with the program's own values, such as a Date, and a web form with JSON. */
async function encodeGiven(codec: Codec, given: unknown): Promise<Checked<Encoded>> {
  const encoded = codec.encode(given);
  if (encoded.ok && encoded.value.media?.length) return encoded;
  const decoded = await codec.decode(encoded.ok ? encoded.value.json : given);
  return decoded.ok ? codec.encode(decoded.value) : decoded;
}

/** Asks whether a call may run. The decision comes back checked, and ready to store. */
export async function decide(
  scope: Scope,
  tool: Tool,
  request: ConfirmRequest,
  lifetime: Lifetime,
): Promise<Decision> {
  const answer = (await hear(scope, { type: "confirm", ...request }, lifetime)) as ConfirmAnswer | undefined;
  if (typeof answer === "boolean") return { accept: answer };
  if (typeof answer?.accept !== "boolean") {
    throw new LlmethodError(
      "setup",
      `the answer to confirming "${tool.name}" must be true, false or { accept, message?, args?, result? }.`,
    );
  }
  const decision: Decision = { accept: answer.accept };
  if (answer.message) decision.message = String(answer.message);
  if (answer.result !== undefined) {
    decision.result = accepted(
      await encodeGiven(tool.result, answer.result),
      `the result given for "${tool.name}"`,
    );
  } else if (answer.accept && answer.args !== undefined) {
    decision.args = asJson(answer.args);
    accepted(await tool.parts.arguments.decode(decision.args), `the edited arguments of "${tool.name}"`);
  }
  return decision;
}

export interface Ask {
  message: string;
  answer: Codec;
  sensitive: boolean;
}

/** Gets a value from a person, once for each `key` in a run. It may pause the run. */
export async function ask(scope: Scope, key: string, { message, answer, sensitive }: Ask): Promise<unknown> {
  const slot = scope.slot(key);
  if (!slot.answer) {
    const id = `${scope.state.id}-${key}`;
    const given = await hear(scope, { type: "prompt", id, message, schema: answer.schema, sensitive });
    slot.answer = accepted(await encodeGiven(answer, given), "the answer", sensitive);
  }
  if (sensitive) {
    const texts = scope.shared.secrets.add(slot.answer.json);
    // Only an answer that goes straight to the model is part of the stored conversation.
    if (scope.delegated) for (const { state } of scope.lineage) (state.secrets ??= []).push(...texts);
  }
  return accepted(answer.restore(slot.answer), "the stored answer", sensitive);
}
