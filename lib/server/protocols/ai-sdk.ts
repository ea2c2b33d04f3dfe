// The UI message stream of the AI SDK, which `useChat` reads.
import type { DeepPartial, Json } from "../../index";
import type { Fields } from "../../internal";
import { failureText, type Change, type Part, type Reply, type ToolPart } from "../reply";
import { approvalOf, badRequest, dataUrl, fieldsOf, fileOf, idOf, inputOf, listOf } from "../request";
import type { Answer, Command } from "../request";
import type { Exchange } from "../thread";
import type { Emit, Opening, Protocol } from "./protocol";

/** The data parts of a message, for `UIMessage<unknown, ChatData<T>>`. `T` is the method's result, as JSON. */
export type ChatData<T = Json> = {
  /** The newest thing that a tool passed to `ToolContext.progress`. */
  progress: { toolCallId: string; toolName: string; data: Json };
  /** A result that is not text. It has been checked only once it is `done`. */
  result: { value: DeepPartial<T>; done: false } | { value: T; done: true };
  /** What else a person must know to judge an approval. */
  approval: { toolCallId: string; detail?: string; mayHaveRun: boolean };
  /** The tools that ran for messages that were then edited or regenerated. Their effects stand. */
  effects: { toolNames: string[] };
};

function read(body: Fields): Command {
  const chatId = idOf(body.id, 'The chat\'s "id"');
  const messages = listOf(body.messages ?? [body.message]);
  const last = messages.at(-1) ?? {};
  const named = messages.findLast(({ id }) => id !== undefined && id === body.messageId);
  const regenerates = body.trigger === "regenerate-message";
  const message = regenerates ? (messages.findLast(({ role }) => role === "user") ?? last) : (named ?? last);
  const parts = listOf(message.parts);
  const answers = new Map<string, Answer>();
  if (message.role === "user") {
    if (!message.parts) badRequest('A message needs "parts", such as [{ "type": "text", "text": "Hello" }].');
    const texts = parts.filter(({ type }) => type === "text").map(({ text }) => text);
    const files = parts
      .filter(({ type }) => type === "file")
      .map(({ url, filename }) => fileOf(String(url).replace(/^data:[^,]*;base64,/i, ""), filename));
    const repeat = regenerates ? "regenerate" : named ? "edit" : "rejoin";
    return { chatId, input: inputOf(message.id, texts, files), repeat, answers };
  }
  for (const { type, state, approval, toolCallId, output, providerExecuted } of parts) {
    if (state === "approval-responded")
      answers.set(String(fieldsOf(approval).id), approvalOf(fieldsOf(approval)));
    if (type !== "tool-question" || providerExecuted) continue;
    if (state === "output-available") answers.set(String(toolCallId), { value: output });
    if (state === "output-error") answers.set(String(toolCallId), { cancelled: true });
  }
  if (answers.size === 0)
    badRequest("The last message must be the user's, or hold an answer to an approval.");
  return { chatId, answers };
}

/** The client answers a question as it would run a tool of its own. It must leave every other call alone. */
const isRunByServer = ({ asks, state }: ToolPart): boolean => !(asks === "answer" && state === "waiting");

function toolState({ id, state, asks, output = null, error }: ToolPart): object {
  const approval = (approved?: boolean): object =>
    asks === "approval" ? { approval: { id, approved } } : {};
  if (state === "done") return { state: "output-available", output, ...approval(true) };
  if (state === "failed") return { state: "output-error", errorText: error, ...approval(true) };
  if (state === "denied") return { state: "output-denied", ...approval(false) };
  if (state === "waiting" && asks === "approval") return { state: "approval-requested", ...approval() };
  return { state: "input-available" };
}

/** A part as a message holds it. Sources and data have the same form in a stream. */
function messagePart(part: Part): object {
  switch (part.type) {
    case "step":
      return { type: "step-start" };
    case "source":
      return { type: "source-url", sourceId: part.url, url: part.url, title: part.title };
    case "data":
      return { type: `data-${part.name}`, id: part.id, data: part.data };
    case "tool": {
      const call = { toolCallId: part.id, input: part.input ?? {}, providerExecuted: isRunByServer(part) };
      return { type: `tool-${part.name}`, ...call, ...toolState(part) };
    }
    default:
      return { ...part, state: "done" };
  }
}

function messages(exchanges: readonly Exchange[]): object[] {
  return exchanges.flatMap(({ input, reply: { id, status, parts } }) => {
    const files = input.files.map((file) => ({
      type: "file",
      mediaType: file.mediaType,
      filename: file.name,
      url: dataUrl(file),
    }));
    const text = input.text === "" ? [] : [{ type: "text", text: input.text }];
    const user = { id: input.id, role: "user", parts: [...files, ...text] };
    if (status === "running") return [user];
    return [user, { id, role: "assistant", metadata: { status }, parts: parts.map(messagePart) }];
  });
}

class Encoder {
  /** The text that is being written, and whether a step is. */
  #open: { type: string; id: string } | undefined;
  #inStep = false;
  /** How many parts the client has. */
  #count: number;

  constructor(
    private readonly reply: Reply,
    seen: number,
    private readonly emit: Emit,
  ) {
    this.#count = seen;
    emit({ type: "start", messageId: reply.id, messageMetadata: { status: "running" } });
    for (const [at, part] of reply.parts.entries())
      if (at >= seen || part.type === "tool" || part.type === "data") this.#put(at, part);
  }

  change(change: Change): void {
    const { emit } = this;
    if ("text" in change) {
      this.#openText(change.at);
      emit({ type: `${this.#open!.type}-delta`, id: this.#open!.id, delta: change.text });
    } else if ("part" in change) this.#put(change.at, change.part);
    else if ("keep" in change) {
      this.#closeText();
      this.#count = change.keep;
      emit({ type: "reset-step" });
    } else {
      const { status } = change;
      this.#closeStep();
      emit({ type: "message-metadata", messageMetadata: { status } });
      if (status === "failed") emit({ type: "error", errorText: failureText(change) });
      else emit({ type: "finish", finishReason: FINISH_REASONS[status] });
    }
  }

  #put(at: number, part: Part): void {
    const isNew = at >= this.#count;
    if (isNew) {
      this.#count = at + 1;
      this.#closeText();
    }
    if (part.type === "tool") this.#putTool(part, isNew);
    else if (part.type === "step") {
      this.#closeStep();
      this.#inStep = true;
      this.emit({ type: "start-step" });
    } else if ("text" in part) this.change({ at, text: part.text });
    else this.emit(messagePart(part));
  }

  #putTool(part: ToolPart, isNew: boolean): void {
    const { id: toolCallId, name: toolName, state, asks, input = {}, output = null, error } = part;
    const { emit } = this;
    const call = { toolCallId, providerExecuted: isRunByServer(part) };
    if (isNew || !isRunByServer(part)) emit({ type: "tool-input-available", ...call, toolName, input });
    if (asks === "approval" && (state === "waiting" || (isNew && state === "denied")))
      emit({ type: "tool-approval-request", toolCallId, approvalId: toolCallId });
    if (state === "done") emit({ type: "tool-output-available", ...call, output });
    if (state === "failed") emit({ type: "tool-output-error", ...call, errorText: error });
    if (state === "denied") emit({ type: "tool-output-denied", toolCallId });
  }

  #openText(at: number): void {
    if (this.#open) return;
    this.#open = { type: this.reply.parts[at]!.type, id: String(at) };
    this.emit({ type: `${this.#open.type}-start`, id: this.#open.id });
  }

  #closeText(): void {
    if (this.#open) this.emit({ type: `${this.#open.type}-end`, id: this.#open.id });
    this.#open = undefined;
  }

  #closeStep(): void {
    this.#closeText();
    if (this.#inStep) this.emit({ type: "finish-step" });
    this.#inStep = false;
  }
}

const FINISH_REASONS = { done: "stop", paused: "tool-calls", stopped: "other" };

export const aiSdk: Protocol = {
  headers: { "x-vercel-ai-ui-message-stream": "v1" },
  trailer: "data: [DONE]\n\n",
  read,
  messages,
  encoder({ reply, seen }: Opening, emit: Emit) {
    const encoder = new Encoder(reply, seen, emit);
    return (change) => encoder.change(change);
  },
};
