import { parseArguments } from "../../models/calls";
import type { AssistantMessage, Call, Message, ModelRequest, ToolMessage } from "../../models/model";
import type { Attachment } from "../../schema/types";
import { nonBlank, resultText } from "../http/api";
import { ACKNOWLEDGEMENT, adaptRequest } from "../http/history";
import { mediaTypeOf } from "../http/media";
import type { Quirk } from "../http/quirks";
import type { AiSdkModel, PromptMessage } from "./types";

/**
 * A reply's parts in order, as its `opaque` data. Text and calls are in the message itself, so here a text part
 * has only its length, and each call part stands for the next call.
 */
export type Layout = ({ providerOptions?: object } & (
  { type: "reasoning"; text: string } | { type: "text"; length: number } | { type: "tool-call" }
))[];

/** Claude caches only up to a mark. Each package reads its own spelling and ignores the other. */
const CACHE_MARK = {
  anthropic: { cacheControl: { type: "ephemeral" } },
  bedrock: { cachePoint: { type: "default" } },
};
const CACHES_BY_MARK = /^(amazon-bedrock|bedrock|anthropic|vertex\.anthropic)\b.*claude-[a-z]+-\d/;

/**
 * What the strictest provider needs of a history. Without tools, for example, Bedrock's package would drop the
 * earlier calls, and with them the facts that they found.
 */
const STRICTEST = { quirks: new Set<Quirk>(["calls-need-tools", "alternating-roles", "common-media-only"]) };

/** Providers reject blank text, and half of a surrogate pair. */
const sendable = (text: string): string => nonBlank(text).replace(/[\ud800-\udfff]/gu, "\ufffd");
const textPart = (text: string): object => ({ type: "text", text: sendable(text) });
const toolName = (name: string): string => name.replace(/[^\w-]/g, "_").slice(0, 64) || "_";

/** Writes a conversation as an AI SDK prompt. */
export class PromptWriter {
  readonly #prompt: PromptMessage[] = [];
  readonly #ids = new Map<string, string>();
  readonly #isMistral: boolean;

  /** @param owner Marks the `opaque` data that this model wrote. Undefined to send none of it. */
  constructor(
    private readonly model: AiSdkModel,
    private readonly owner: string | undefined,
  ) {
    this.#isMistral = model.provider.startsWith("mistral");
  }

  write(system: string, request: ModelRequest): PromptMessage[] {
    const { messages, stablePrefix = 0, tools } = adaptRequest(request, STRICTEST);
    const hasTools = tools.length > 0;
    if (system.trim()) this.#prompt.push({ role: "system", content: sendable(system) });
    this.#markForCache();
    let media: Attachment[] = [];
    for (const [index, message] of messages.entries()) {
      this.#add(message);
      // Few providers take media in a tool's result, so it follows the results in a user message.
      if (message.role === "tool") media.push(...(message.media ?? []));
      if (media.length > 0 && messages[index + 1]?.role !== "tool") {
        this.#add({ role: "user", content: "The attachments of those tool results:", media });
        media = [];
      }
      if (index + 1 === stablePrefix || (hasTools && index + 1 === messages.length)) this.#markForCache();
    }
    return this.#prompt;
  }

  #add(message: Message): void {
    const last = this.#prompt.at(-1);
    if (message.role === "assistant") {
      const content = this.#assistantParts(message);
      if (content.length > 0) this.#prompt.push({ role: "assistant", content });
    } else if (message.role === "tool") {
      // Gemini wants all the results of one turn together.
      if (last?.role === "tool") (last.content as object[]).push(this.#resultPart(message));
      else this.#prompt.push({ role: "tool", content: [this.#resultPart(message)] });
    } else {
      // Mistral rejects a user message directly after a tool's result.
      if (this.#isMistral && last?.role === "tool") this.#add(ACKNOWLEDGEMENT);
      const files = (message.media ?? []).map((attachment) => this.#filePart(attachment));
      this.#prompt.push({ role: "user", content: [textPart(message.content), ...files] });
    }
  }

  #assistantParts({ content, calls = [], opaque }: AssistantMessage): object[] {
    const layout = opaque && opaque.owner === this.owner ? (opaque.data as Layout) : undefined;
    if (!layout || !fits(layout, content, calls)) {
      return [...(content.trim() ? [textPart(content)] : []), ...calls.map((call) => this.#callPart(call))];
    }
    let [chars, called] = [0, 0];
    return layout.map((part) => {
      if (part.type === "reasoning") return part;
      if (part.type === "tool-call") return { ...part, ...this.#callPart(calls[called++]!) };
      const text = content.slice(chars, (chars += part.length));
      return { type: "text", text, providerOptions: part.providerOptions };
    });
  }

  #callPart(call: Call): object {
    const { id, name } = call;
    return {
      type: "tool-call",
      toolCallId: this.#idOf(id),
      toolName: toolName(name),
      input: parseArguments(call),
    };
  }

  #resultPart(result: ToolMessage): object {
    const { callId, name, isError } = result;
    // Some packages send an error as they send any result, so the text says that it is one.
    const output = { type: isError ? "error-text" : "text", value: sendable(resultText(result)) };
    return { type: "tool-result", toolCallId: this.#idOf(callId), toolName: toolName(name), output };
  }

  #filePart(attachment: Attachment): object {
    const plain = "url" in attachment ? new URL(attachment.url) : attachment.data;
    const tagged = plain instanceof URL ? { type: "url", url: plain } : { type: "data", data: plain };
    const data = this.model.specificationVersion === "v4" ? tagged : plain;
    return { type: "file", mediaType: mediaTypeOf(attachment), filename: attachment.name, data };
  }

  /** An id from another model may be one that this provider rejects. Mistral takes nine letters or digits. */
  #idOf(id: string): string {
    if ((this.#isMistral ? /^[a-z0-9]{9}$/i : /^[\w-]{1,40}$/).test(id)) return id;
    if (!this.#ids.has(id)) this.#ids.set(id, `call${String(this.#ids.size).padStart(5, "0")}`);
    return this.#ids.get(id)!;
  }

  #markForCache(): void {
    const last = this.#prompt.at(-1);
    if (last && CACHES_BY_MARK.test(`${this.model.provider}:${this.model.modelId}`)) {
      last.providerOptions = CACHE_MARK;
    }
  }
}

/** False if the message was edited after the model wrote it. */
function fits(layout: Layout, content: string, calls: Call[]): boolean {
  const chars = layout.reduce((sum, part) => sum + (part.type === "text" ? part.length : 0), 0);
  return (
    chars === content.length && layout.filter(({ type }) => type === "tool-call").length === calls.length
  );
}
