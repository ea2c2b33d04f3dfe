import type { Delta } from "../../models/model";
import { streamFailure } from "./errors";
import type { Content, Generated, Streamed } from "./types";

type Block = Extract<Content, { text: string }>;

/** Reads a stream into the form of a whole reply. A stream that has no `finish` part ends as `interrupted`. */
export async function collect(
  { stream, response }: Streamed,
  onDelta: (delta: Delta) => void,
): Promise<Generated> {
  const content: Content[] = [];
  const open = new Map<string, Block>();
  const reader = stream.getReader();
  try {
    for (let next = await reader.read(); !next.done; next = await reader.read()) {
      const part = next.value;
      if (part.type === "error") throw streamFailure(part.error);
      if (part.type === "finish") return { ...part, content, response };
      if (part.type === "tool-call" || part.type === "source") {
        content.push(part);
        continue;
      }
      const [, type, phase] = /^(text|reasoning)-(start|delta|end)$/.exec(part.type) ?? [];
      if (type !== "text" && type !== "reasoning") continue;
      const key = `${type} ${part.id}`;
      let block = open.get(key);
      if (!block) {
        open.set(key, (block = { type, text: "" }));
        content.push(block);
      }
      if (part.providerMetadata) block.providerMetadata = part.providerMetadata;
      // An id may be used again for a later block.
      if (phase === "end") open.delete(key);
      if (!part.delta) continue;
      block.text += part.delta;
      onDelta({ type: type === "text" ? "text" : "thought", text: part.delta });
    }
    return { content, finishReason: "interrupted" };
  } finally {
    reader.cancel().catch(() => undefined);
  }
}
