import { isUtf8 } from "node:buffer";
import type { CallToolResult, ContentBlock } from "@modelcontextprotocol/client";
import { isObject, valueCodec, type Attachment, type Codec } from "../internal";
import { noteIfGarbled } from "../tools/define";

/** What providers take. Any other attachment would fail the whole request. */
const VISIBLE = /^(image\/(png|jpeg|gif|webp)|application\/pdf)$/;

/** A server's result as a model can take it: text, images and PDFs. */
export class ServerResult {
  readonly text: string;
  readonly media: Attachment[] = [];

  constructor({ content = [], structuredContent }: CallToolResult) {
    const lines = content.map((block) => this.#read(block));
    if (structuredContent !== undefined && !isRepeatedIn(content, structuredContent)) {
      lines.push(JSON.stringify(structuredContent));
    }
    this.text = lines.join("\n");
  }

  #read(block: ContentBlock): string {
    if (block.type === "text") return block.text;
    if (block.type === "resource_link")
      return `[${block.name}: ${block.uri}] ${block.description ?? ""}`.trim();
    if (block.type !== "resource") return this.#attach(block.mimeType, block.data);
    const { resource } = block;
    const body = "text" in resource ? resource.text : this.#attach(resource.mimeType, resource.blob);
    return `[${resource.uri}]\n${body}`;
  }

  #attach(mediaType = "application/octet-stream", data: string): string {
    const bytes = mediaType.startsWith("text/") ? Buffer.from(data, "base64") : undefined;
    if (bytes) return noteIfGarbled(bytes.toString(), !isUtf8(bytes));
    if (!VISIBLE.test(mediaType)) return `[Left out: ${mediaType} content, which cannot be shown.]`;
    return `[Attachment ${this.media.push({ mediaType, data })}: ${mediaType}]`;
  }
}

/**
 * Whether the text already says all that the structured content does, as it does on most servers. Some wrap the
 * value in an object with one key, and some write each item of a list as a block of its own.
 */
function isRepeatedIn(content: ContentBlock[], structured: unknown): boolean {
  const texts = content.flatMap((block) => (block.type === "text" ? [block.text] : []));
  const compact = texts.map((text) => {
    try {
      return JSON.stringify(JSON.parse(text));
    } catch {
      return JSON.stringify(text);
    }
  });
  const said = new Set([...compact, ...texts.map((text) => JSON.stringify(text)), `[${compact.join(",")}]`]);
  const values = isObject(structured) ? Object.values(structured) : [];
  return (
    said.has(JSON.stringify(structured)) ||
    (texts.length > 0 && values.length === 1 && said.has(JSON.stringify(values[0])))
  );
}

/**
 * Also takes any JSON, which a `confirm` handler may give in place of the server's result. From a tool that only
 * reads, no text is the result itself, as for an empty file.
 */
export function serverResultCodec(readOnly: boolean | undefined): Codec {
  const anything = valueCodec({ schema: {} });
  const empty = readOnly ? "" : "Done.";
  return {
    // Code in a sandbox goes by this, and must not take the text for the value that it spells.
    schema: { type: "string" },
    encode: (value) =>
      value instanceof ServerResult
        ? { ok: true, value: { json: value.text || empty, media: value.media } }
        : anything.encode(value),
    decode: (json) => anything.decode(json),
    restore: (encoded) => anything.restore(encoded),
  };
}

/** One of our attachments, for a client. */
export function contentBlock(attachment: Attachment): ContentBlock {
  const { mediaType: mimeType, name = "attachment" } = attachment;
  if ("url" in attachment) return { type: "resource_link", uri: attachment.url, name, mimeType };
  if (mimeType.startsWith("image/")) return { type: "image", data: attachment.data, mimeType };
  if (mimeType.startsWith("audio/")) return { type: "audio", data: attachment.data, mimeType };
  const uri = `attachment:${encodeURIComponent(name)}`;
  return { type: "resource", resource: { uri, mimeType, blob: attachment.data } };
}
