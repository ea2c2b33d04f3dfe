import type { Delta, ModelRequest } from "../../models/model";
import type { Collector } from "../http/api";
import { Failure } from "../http/failure";
import { narrated } from "../http/narration";

// The parts of Anthropic's types that we read. Its SDK is optional, so our declarations cannot import them.

export interface Block {
  type: string;
  text?: string;
  thinking?: string;
  signature?: string;
  citations?: unknown[] | null;
  /** JSON text if it was streamed, or if it holds a number that parsing would round. */
  input?: unknown;
  [field: string]: unknown;
}

type Count = "input_tokens" | "output_tokens" | "cache_read_input_tokens" | "cache_creation_input_tokens";

export interface MessageResponse {
  content?: Block[];
  container?: { id: string } | null;
  stop_reason?: string | null;
  stop_details?: { category?: string | null; explanation?: string | null } | null;
  usage?: { [K in Count]?: number | null } & {
    output_tokens_details?: { thinking_tokens: number } | null;
    server_tool_use?: { web_search_requests?: number } | null;
  };
  error?: unknown;
}

type BlockDelta =
  | { type: "text_delta"; text: string }
  | { type: "thinking_delta"; thinking: string }
  | { type: "signature_delta"; signature: string }
  | { type: "input_json_delta"; partial_json: string }
  | { type: "citations_delta"; citation: unknown }
  | { type: "compaction_delta" };

export type MessageEvent =
  | { type: "message_start"; message: MessageResponse }
  | { type: "content_block_start"; index: number; content_block: Block }
  | { type: "content_block_delta"; index: number; delta: BlockDelta }
  | { type: "message_delta"; delta: MessageResponse; usage?: MessageResponse["usage"] }
  | { type: "content_block_stop"; index: number }
  | { type: "message_stop" | "ping" };

/** A use of a tool that Anthropic runs on its own servers, or its result. */
export function isHosted({ type }: Block): boolean {
  return /_tool_(use|result)$/.test(type);
}

export function cites({ citations }: Block): boolean {
  return (citations?.length ?? 0) > 0;
}

export function collectMessage(
  listener: (delta: Delta) => void,
  request: ModelRequest,
): Collector<MessageResponse, MessageEvent> {
  const { onDelta, onHostedCall, onCitation, flush } = narrated(listener, request);
  const message: MessageResponse = {};
  const blocks = new Map<number, Block>();
  const inputs = new Map<Block, string>();

  function extend(block: Block, delta: BlockDelta): void {
    switch (delta.type) {
      case "text_delta":
        block.text = (block.text ?? "") + delta.text;
        return onDelta({ type: "text", text: delta.text });
      case "thinking_delta":
        block.thinking = (block.thinking ?? "") + delta.thinking;
        return onDelta({ type: "thought", text: delta.thinking });
      case "signature_delta":
        block.signature = delta.signature;
        return;
      case "input_json_delta":
        inputs.set(block, (inputs.get(block) ?? "") + delta.partial_json);
        return;
      case "citations_delta":
        (block.citations ??= []).push(delta.citation);
        return;
      case "compaction_delta":
        Object.assign(block, delta, { type: block.type });
    }
  }

  return {
    push(event) {
      if (event.type === "content_block_delta") {
        const block = blocks.get(event.index);
        if (!block)
          throw new Failure("the stream continued a block that it had not begun", { kind: "outage" });
        extend(block, event.delta);
      } else if (event.type === "content_block_start") {
        const block = event.content_block;
        blocks.set(event.index, block);
        if (isHosted(block)) onHostedCall();
        if (block.text) onDelta({ type: "text", text: block.text });
      } else if (event.type === "content_block_stop") {
        const block = blocks.get(event.index);
        if (block && cites(block)) onCitation();
      } else if (event.type === "message_start") {
        const { id, model, usage, container } = event.message as MessageResponse & Record<string, unknown>;
        Object.assign(message, { id, model, usage, container });
      } else if (event.type === "message_delta") {
        const counts = Object.entries(event.usage ?? {}).filter(([, count]) => count !== null);
        Object.assign(message, event.delta, {
          usage: { ...message.usage, ...Object.fromEntries(counts) },
          container: event.delta.container ?? message.container,
        });
      }
      if (event.type === "message_stop") return "last";
      return event.type === "ping" ? "idle" : undefined;
    },

    end() {
      if (message.stop_reason) flush();
      for (const [block, text] of inputs) if (text) block.input = text;
      return message.stop_reason ? { ...message, content: [...blocks.values()] } : undefined;
    },
  };
}
