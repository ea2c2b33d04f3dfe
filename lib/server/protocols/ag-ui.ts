// The Agent User Interaction protocol, which `@ag-ui/client` and CopilotKit read.
import { newId, type Fields } from "../../internal";
import { failureText, type Change, type DataPart, type Ending, type Part } from "../reply";
import type { SourcePart, ToolPart } from "../reply";
import { fieldsOf, fileOf, idOf, inputOf, listOf, type Answer, type Command } from "../request";
import type { Exchange, UserInput } from "../thread";
import type { Emit, Opening, Protocol } from "./protocol";

const APPROVAL_SCHEMA = {
  type: "object",
  properties: { approved: { type: "boolean" }, reason: { type: "string" } },
  required: ["approved"],
};

function readInput({ id, content }: Fields): UserInput {
  if (!Array.isArray(content)) return inputOf(id, [content], []);
  const parts = listOf(content);
  const texts = parts.filter(({ type }) => type === "text").map(({ text }) => text);
  const files = parts
    .filter(({ type }) => type !== "text")
    .map(({ source, metadata, data, filename }) =>
      fileOf(fieldsOf(source).value ?? data, fieldsOf(metadata).filename ?? filename),
    );
  return inputOf(id, texts, files);
}

/** A request that has neither a user's message at its end nor answers asks for the chat as it stands. */
function read(body: Fields): Command {
  const last = listOf(body.messages).at(-1);
  const answers = listOf(body.resume).map(({ interruptId, status, payload }): [string, Answer] => [
    String(interruptId),
    status === "resolved" ? { value: payload ?? null } : { cancelled: true },
  ]);
  const input = last?.role === "user" ? readInput(last) : undefined;
  // A client must cancel its interrupts before it may send anything, an edit included.
  const onlyCancels = input && answers.every(([, answer]) => "cancelled" in answer);
  return {
    chatId: idOf(body.threadId, '"threadId"'),
    input,
    repeat: "infer",
    answers: new Map(onlyCancels ? [] : answers),
  };
}

function activityOf(part: DataPart | SourcePart): { activityType: string; content: object } {
  if (part.type === "data") return { activityType: part.name, content: part.data };
  return { activityType: "source", content: { url: part.url, title: part.title } };
}

/** Undefined until the call has ended. */
function resultOf({ state, output = null, error }: ToolPart): string | undefined {
  if (state === "done") return typeof output === "string" ? output : JSON.stringify(output);
  return state === "denied" ? "The user denied this call." : state === "failed" ? error : undefined;
}

/** Each part is a message of its own. */
function messagesOfPart(part: Part, id: string): object[] {
  if (part.type === "step") return [];
  if ("text" in part)
    return [{ id, role: part.type === "text" ? "assistant" : "reasoning", content: part.text }];
  if (part.type !== "tool") return [{ id, role: "activity", ...activityOf(part) }];
  const called = { name: part.name, arguments: JSON.stringify(part.input ?? {}) };
  const call = { id, role: "assistant", toolCalls: [{ id: part.id, type: "function", function: called }] };
  const content = resultOf(part);
  return content === undefined
    ? [call]
    : [call, { id: `${id}-result`, role: "tool", toolCallId: part.id, content }];
}

function messagesOf({ input: { id, text, files }, reply }: Exchange): object[] {
  const attached = files.map(({ mediaType, data, name }) => ({
    type: mediaType.startsWith("image/") ? "image" : "document",
    source: { type: "data", value: data, mimeType: mediaType },
    ...(name && { metadata: { filename: name } }),
  }));
  return [
    { id, role: "user", content: files.length > 0 ? [{ type: "text", text }, ...attached] : text },
    ...reply.parts.flatMap((part, at) => messagesOfPart(part, `${reply.id}-${at}`)),
  ];
}

function interruptOf({ id, name, asks, input }: ToolPart): object {
  if (asks === "answer")
    return {
      id,
      reason: "input_required",
      toolCallId: id,
      message: input!.message,
      responseSchema: input!.schema,
    };
  return {
    id,
    reason: "tool_call",
    toolCallId: id,
    message: `Run ${name}?`,
    responseSchema: APPROVAL_SCHEMA,
  };
}

class Encoder {
  readonly #run: { threadId: string; runId: string };
  #open: { reasoning: boolean; messageId: string } | undefined;
  /** How many parts the client has. */
  #count = 0;

  constructor(
    private readonly opening: Opening,
    private readonly emit: Emit,
  ) {
    const { chatId, body, reply, inStep } = opening;
    this.#run = { threadId: chatId, runId: typeof body.runId === "string" ? body.runId : newId() };
    emit({ type: "RUN_STARTED", ...this.#run });
    if (inStep) reply.parts.forEach((part, at) => this.#put(at, part));
    else this.#snapshot();
  }

  change(change: Change): void {
    if ("text" in change) this.#write(change.at, change.text);
    else if ("part" in change) this.#put(change.at, change.part);
    else {
      this.#closeText();
      if ("keep" in change) this.#snapshot();
      else this.#end(change);
    }
  }

  /** Replaces all of the client's messages. */
  #snapshot(): void {
    const { exchanges, reply } = this.opening;
    const current = exchanges.map((each) => (each.reply.id === reply.id ? { ...each, reply } : each));
    this.#count = reply.parts.length;
    this.emit({ type: "MESSAGES_SNAPSHOT", messages: current.flatMap(messagesOf) });
  }

  #put(at: number, part: Part): void {
    const { emit } = this;
    const messageId = `${this.opening.reply.id}-${at}`;
    const isNew = at >= this.#count;
    if (isNew) {
      this.#count = at + 1;
      this.#closeText();
    }
    if (part.type === "step") return;
    if ("text" in part) return this.#write(at, part.text);
    if (part.type !== "tool") return emit({ type: "ACTIVITY_SNAPSHOT", messageId, ...activityOf(part) });
    const { id: toolCallId, name: toolCallName, input = {} } = part;
    if (isNew) {
      emit({ type: "TOOL_CALL_START", toolCallId, toolCallName, parentMessageId: messageId });
      emit({ type: "TOOL_CALL_ARGS", toolCallId, delta: JSON.stringify(input) });
      emit({ type: "TOOL_CALL_END", toolCallId });
    }
    const content = resultOf(part);
    if (content !== undefined)
      emit({ type: "TOOL_CALL_RESULT", messageId: `${messageId}-result`, toolCallId, content, role: "tool" });
  }

  #write(at: number, delta: string): void {
    const { emit } = this;
    const { id, parts } = this.opening.reply;
    const { reasoning, messageId } = this.#open ?? {
      reasoning: parts[at]!.type === "reasoning",
      messageId: `${id}-${at}`,
    };
    const kind = reasoning ? "REASONING_MESSAGE" : "TEXT_MESSAGE";
    if (!this.#open) {
      this.#open = { reasoning, messageId };
      if (reasoning) emit({ type: "REASONING_START", messageId });
      emit({ type: `${kind}_START`, messageId, role: reasoning ? "reasoning" : "assistant" });
    }
    emit({ type: `${kind}_CONTENT`, messageId, delta });
  }

  #closeText(): void {
    if (!this.#open) return;
    const { reasoning, messageId } = this.#open;
    this.#open = undefined;
    this.emit({ type: reasoning ? "REASONING_MESSAGE_END" : "TEXT_MESSAGE_END", messageId });
    if (reasoning) this.emit({ type: "REASONING_END", messageId });
  }

  #end(ending: Ending): void {
    const { status, code } = ending;
    if (status === "failed") return this.emit({ type: "RUN_ERROR", message: failureText(ending), code });
    const { parts } = this.opening.reply;
    const waiting = parts.filter(
      (part): part is ToolPart => part.type === "tool" && part.state === "waiting",
    );
    const result = parts.findLast((part): part is DataPart => part.type === "data" && part.name === "result");
    const outcomes = {
      done: { outcome: { type: "success" }, result: result?.data.value ?? undefined },
      stopped: { outcome: { type: "cancelled" } },
      paused: { outcome: { type: "interrupt", interrupts: waiting.map(interruptOf) } },
    };
    this.emit({ type: "RUN_FINISHED", ...this.#run, ...outcomes[status] });
  }
}

export const agUi: Protocol = {
  headers: {},
  trailer: "",
  read,
  messages: (exchanges) =>
    exchanges.flatMap((each) => messagesOf(each).slice(0, each.reply.status === "running" ? 1 : undefined)),
  encoder(opening, emit) {
    const encoder = new Encoder(opening, emit);
    return (change) => encoder.change(change);
  },
};
