import { compiled } from "../decorators/compiled";
import { referencesFor } from "../decorators/referring";
import { inputMessage } from "../decorators/prompt";
import { LlmethodError } from "../errors";
import type { AssistantMessage, Message, ToolMessage } from "../models/model";
import { digest } from "../hash";
import { accepted } from "../accepted";
import { toolContent, type Tool } from "../tool/tool";
import { toolsOf } from "../decorators/tools";
import type { Codec, ResultCodec } from "../schema/codec/codec";
import { stringifyInOrder } from "../schema/key-order";
import type { Attachment, Encoded, Json, KeyOrder } from "../schema/types";
import type { References } from "../references";
import { withoutHandles } from "../references/handles";
import { memberOf } from "./methods";

export const FEWSHOT_VERSION = 1;

/** What `FewShot.toJSON` gives. */
export interface StoredFewShot {
  version: typeof FEWSHOT_VERSION;
  /** Present if each call gets only its `k` nearest examples. */
  nearest?: { k: number; by: "words" | "embedding" };
  examples: StoredExample[];
}

export interface StoredExample {
  method: string;
  /** By parameter name. */
  args: Json;
  media?: Attachment[];
  /** A list of calls for each reply that made some. */
  calls?: StoredCall[][];
  result: Json;
  /** Present if a `Map` in the example has an order that JSON would lose. */
  order?: KeyOrder[];
}

/** It has one of `result`, `error` and `text`. */
export interface StoredCall {
  /** The name that the model sees. */
  tool: string;
  /** The tool is not a method of the instance, so there is no signature to check the call against. */
  external?: true;
  args: Json;
  result?: Json;
  error?: string;
  /** What the model was told, where that is not simply the result: it was cut off, say. */
  text?: string;
  media?: Attachment[];
}

export function ownTool(target: object, name: string): Tool | undefined {
  return [...toolsOf(target).values()].find((tool) => tool.name === name);
}

export function withMedia(media: Attachment[] | undefined): { media?: Attachment[] } {
  return media?.length ? { media } : {};
}

/** How a call ended, from what the model heard of it. */
export function outcomeOf(
  tool: Tool | undefined,
  heard: Pick<ToolMessage, "content" | "media"> & { isError?: boolean },
): Omit<StoredCall, "tool" | "args"> {
  const { isError } = heard;
  const content = tool ? withoutHandles(heard.content) : heard.content;
  const media = withMedia(heard.media);
  if (isError) return { error: content };
  const readings: Json[] = [content, null];
  try {
    readings.unshift(JSON.parse(content) as Json);
  } catch {
    // A string goes to the model as it is, and not as JSON.
  }
  const result = readings.find((json) => {
    const value = tool?.result.restore({ json, ...media });
    return value?.ok && toolContent(value.value, { json }).content === content;
  });
  return result === undefined ? { text: content, ...media } : { result, ...media };
}

/** Stored JSON as today's type would write it, whatever the order of its keys. */
function refit<T>(codec: Codec<T>, stored: Encoded, what: string): { value: T; encoded: Encoded } {
  const value = accepted(codec.restore(stored), what);
  return { value, encoded: accepted(codec.encode(value), what) };
}

function exchange(
  target: object,
  call: StoredCall,
  place: string,
  references: References | undefined,
): [args: Json, heard: Partial<ToolMessage>] {
  const { tool: name, result, error, text } = call;
  const tool = ownTool(target, name);
  if (!tool && !(call.external && result === undefined)) {
    throw new LlmethodError("setup", `${place}: it calls "${name}", which is not a tool of this instance.`);
  }
  const what = `${place}: the arguments of "${name}"`;
  const written = tool && (references?.wireArguments(tool) ?? tool.parts.arguments);
  const args = tool
    ? accepted(written!.encode(accepted(tool.parts.arguments.restore({ json: call.args }), what)), what).json
    : call.args;
  const media = withMedia(call.media);
  if (error !== undefined) return [args, { content: error, isError: true }];
  if (text !== undefined) return [args, { content: text, ...media }];
  const { value, encoded } = refit(
    (references?.tool(tool!) ?? tool!).result,
    { json: result!, ...media },
    `${place}: the result of "${name}"`,
  );
  return [args, toolContent(value, encoded)];
}

/** One whole call of one method, checked against the instance and written as a live exchange would be. */
export class Example {
  readonly messages: readonly Message[];
  readonly #value: unknown;
  /** Undefined if the answer has handles or quotations, which mean nothing to another call's codec. */
  readonly #reply: ResultCodec | undefined;
  #reworded: AssistantMessage | undefined;

  /** `index` makes the ids of its calls unique. */
  constructor(
    target: object,
    readonly stored: StoredExample,
    index: number,
    place: string,
  ) {
    const { signature } = memberOf(target, stored.method, "llm", place);
    const { callArguments, reply: declared } = compiled(signature);
    const args = refit(callArguments, { json: stored.args, media: stored.media }, `${place}: the arguments`);
    const messages: Message[] = [];
    const tools = [...toolsOf(target).values()];
    const references = referencesFor(
      { signature, args: args.value, encoded: args.encoded },
      tools,
      () => messages,
    );
    const reply = references?.result(declared) ?? declared;
    const input = inputMessage(references?.input ?? args.encoded);
    messages.push(input);
    for (const [round, group] of (stored.calls ?? []).entries()) {
      const message = { role: "assistant", content: "", calls: [] } as Required<
        Omit<AssistantMessage, "opaque">
      >;
      messages.push(message);
      for (const call of group) {
        const [args, heard] = exchange(target, call, place, references);
        const written = { name: call.tool, arguments: stringifyInOrder(args) };
        const seed = [index, input.content, round, message.calls.length, written];
        const id = `call_${digest(JSON.stringify(seed))}`;
        message.calls.push({ id, ...written });
        messages.push({ role: "tool", callId: id, name: call.tool, ...heard } as ToolMessage);
      }
    }
    this.#reply = reply === declared ? reply : undefined;
    this.#value = accepted(reply.value.restore({ json: stored.result }), `${place}: the result`);
    messages.push({ role: "assistant", content: accepted(reply.write(this.#value), `${place}: the result`) });
    this.messages = messages;
  }

  /** For a call whose `returns` may narrow the type. An answer that the call would reject is no example for it. */
  messagesFor(result: ResultCodec): readonly Message[] {
    if (!this.#reply || result === this.#reply) return this.messages;
    const written = result.write(this.#value);
    if (!written.ok) return [];
    if (this.#reworded?.content !== written.value)
      this.#reworded = { role: "assistant", content: written.value };
    return [...this.messages.slice(0, -1), this.#reworded];
  }
}
