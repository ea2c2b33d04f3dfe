import { LlmethodError, messageOf } from "../errors";
import type { Attachment } from "./types";

/** The formats that models take, by their first bytes read as Latin-1, and by file extension. */
const FORMATS: [mediaType: string, magic: RegExp, extension: RegExp][] = [
  ["image/png", /^\x89PNG/, /\.png$/i],
  ["image/jpeg", /^\xff\xd8\xff/, /\.jpe?g$/i],
  ["image/gif", /^GIF8[79]a/, /\.gif$/i],
  ["image/webp", /^RIFF.{4}WEBP/s, /\.webp$/i],
  ["application/pdf", /%PDF-/, /\.pdf$/i],
];

/** One character for each byte. It goes in pieces, as a call takes a limited number of arguments. */
function latin1(bytes: Uint8Array): string {
  let text = "";
  for (let at = 0; at < bytes.length; at += 8192)
    text += Reflect.apply(String.fromCharCode, undefined, bytes.subarray(at, at + 8192));
  return text;
}

function typeOfBytes(bytes: Uint8Array): string | undefined {
  const start = latin1(bytes.subarray(0, 1024));
  return FORMATS.find(([, magic]) => magic.test(start))?.[0];
}

function typeOfName(name: string): string | undefined {
  return FORMATS.find(([, , extension]) => extension.test(name))?.[0];
}

function unknownType(place: string, fix: string): never {
  throw new LlmethodError("setup", `${place} is not recognisable as a PNG, JPEG, GIF, WebP or PDF. ${fix}`);
}

/** An image or a PDF. As an argument or a tool's result it reaches the model as media, not as text. */
export class Media {
  declare readonly "~llmethod"?: "media";

  private constructor(readonly attachment: Attachment) {}

  get mediaType(): string {
    return this.attachment.mediaType;
  }

  /** Reads the file now. */
  static fromFile(path: string | URL): Media {
    const { readFileSync } = require("node:fs") as typeof import("node:fs");
    let bytes: Buffer;
    try {
      bytes = readFileSync(path);
    } catch (cause) {
      throw new LlmethodError("setup", `Media.fromFile cannot read ${path}: ${messageOf(cause)}`, { cause });
    }
    const name = String(path).split(/[\\/]/).pop()!;
    const mediaType =
      typeOfBytes(bytes) ??
      typeOfName(name) ??
      unknownType(`Media.fromFile: ${path}`, "Convert it, or pass text as a string.");
    return new Media({ mediaType, name, data: bytes.toString("base64") });
  }

  static fromBytes(bytes: Uint8Array | ArrayBuffer, mediaType?: string): Media {
    const buffer = new Uint8Array(bytes);
    mediaType ??= typeOfBytes(buffer) ?? unknownType("Media.fromBytes: the data", "Pass its media type.");
    return new Media({ mediaType, data: btoa(latin1(buffer)) });
  }

  /** The provider fetches the URL; this process does not. A `data:` URL is sent as its bytes. */
  static fromUrl(url: string | URL, mediaType?: string): Media {
    const [, dataType, data] = /^data:([^;,]+)[^,]*;base64,(.*)$/is.exec(String(url)) ?? [];
    if (dataType && data) return new Media({ mediaType: mediaType ?? dataType, data });
    const parsed = URL.canParse(String(url)) ? new URL(url) : undefined;
    if (!parsed || !/^https?:$/.test(parsed.protocol)) {
      throw new LlmethodError(
        "setup",
        "Media.fromUrl takes an http, https or base64 data URL. For a file, use Media.fromFile.",
      );
    }
    mediaType ??=
      typeOfName(parsed.pathname) ??
      unknownType(`Media.fromUrl: ${parsed.origin}${parsed.pathname}`, "Pass its media type.");
    return new Media({ mediaType, url: parsed.href });
  }

  /** @internal What stands in JSON for the attachment at `index`. */
  static mention(index: number): string {
    return `[attachment ${index + 1}]`;
  }

  /** @internal */
  static fromMention(mention: unknown, media: Attachment[] = []): Media | undefined {
    const attachment = media.find((_, index) => Media.mention(index) === mention);
    return attachment && new Media(attachment);
  }
}
