import { createHash } from "node:crypto";
import { LlmethodError } from "llmethod";
import type { Message, Model, ModelRequest } from "llmethod";
import { scripted, type Scripted } from "llmethod/testing";

export interface StrictOptions {
  window: number;
  /** How the window is known: from the model, from its overflow errors, or not at all. */
  tells?: "model" | "error" | "never";
  charsPerToken?: number;
  /** Each reply has thinking data, which is bound to all that came before it. */
  signs?: boolean;
  summary?: (transcript: string) => Scripted;
}

export const isSummary = (request: ModelRequest) => request.system.startsWith("Summarise");

export const textOf = (request: ModelRequest) => request.messages.map(({ content }) => content).join("\n");

const charsOf = ({ system, tools, messages }: ModelRequest) =>
  messages.reduce(
    (sum, message) =>
      sum + message.content.length + ("calls" in message ? JSON.stringify(message.calls).length : 0),
    system.length + JSON.stringify(tools).length,
  );

function checkPairs(messages: readonly Message[]) {
  let open: string[] = [];
  for (const message of messages) {
    if (message.role === "tool" ? open.shift() !== message.callId : open.length > 0)
      throw new Error("A call and its result are not paired.");
    if (message.role === "assistant") open = (message.calls ?? []).map(({ id }) => id);
  }
  if (open.length > 0 || messages[0].role !== "user") throw new Error("The conversation is not whole.");
}

/** Checks each signature, and gives the one for the reply. */
function checkSignatures({ system, tools, messages }: ModelRequest) {
  const hash = createHash("sha256").update(JSON.stringify([system, tools]));
  for (const message of messages) {
    if ("opaque" in message && message.opaque!.data !== hash.copy().digest("hex"))
      throw new Error("Thinking data was signed for another prefix.");
    hash.update(JSON.stringify(message));
  }
  return hash.digest("hex");
}

/** A scripted model that refuses what a provider would: too many tokens, unpaired calls and stale thinking data. */
export function strictModel(
  options: StrictOptions,
  respond: (request: ModelRequest, index: number) => Scripted,
) {
  const { window, tells = "model", charsPerToken = 4, signs, summary = () => "A summary." } = options;
  const steps: ModelRequest[] = [];
  const summaries: ModelRequest[] = [];
  const overflows: ModelRequest[] = [];
  const inner = scripted((request) =>
    isSummary(request)
      ? (summaries.push(request), summary(textOf(request)))
      : respond(request, steps.push(request) - 1),
  );
  const tokensOf = (request: ModelRequest) => Math.ceil(charsOf(request) / charsPerToken);
  const model: Model = {
    id: "strict",
    contextWindow: tells === "model" ? window : undefined,
    async reply(request) {
      const inputTokens = tokensOf(request);
      if (inputTokens > window) {
        overflows.push(request);
        throw new LlmethodError("context", "The prompt is too long.", tells === "never" ? {} : { window });
      }
      checkPairs(request.messages);
      const opaque = signs && { opaque: { owner: "strict", data: checkSignatures(request) } };
      const reply = await inner.reply(request);
      const calls = reply.message.calls?.map((call, place) => ({
        ...call,
        id: `call_${steps.length}_${place}`,
      }));
      return {
        ...reply,
        message: { ...reply.message, ...(calls && { calls }), ...opaque },
        usage: { ...reply.usage, inputTokens, totalTokens: inputTokens },
      };
    },
  };
  return Object.assign(model, { steps, summaries, overflows, tokensOf });
}

/** How many requests do not begin with the whole of the one before. */
export function prefixChanges(requests: ModelRequest[]) {
  const same = (a: Message, b?: Message) => a.content === b?.content;
  return requests.filter(
    ({ messages }, index) =>
      index > 0 && !requests[index - 1].messages.every((each, at) => same(each, messages[at])),
  ).length;
}
