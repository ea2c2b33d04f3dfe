import { checkVersion, messageOf, refuse } from "../errors";
import type { Message, ModelRequest, Reply } from "../models/model";
import { digest } from "../run/fingerprint";
import { copyJson } from "../schema/json";

const RECORDING_VERSION = 1;

/** All that decides a reply. */
export interface StoredRequest extends Pick<ModelRequest, "system" | "result" | "temperature" | "maxTokens"> {
  messages: Message[];
  tools?: ModelRequest["tools"];
  /** A digest, since they may hold credentials. */
  providerOptions?: string;
}

export interface Exchange {
  request: StoredRequest;
  reply: Reply;
}

export interface Recording {
  version: typeof RECORDING_VERSION;
  model: string;
  exchanges: Exchange[];
}

/** Without a provider's private data, which only that provider needs, or the bytes of attachments. */
function storedMessage(message: Message): Message {
  if (message.role === "assistant") return { ...message, opaque: undefined };
  const media = message.media?.map((each) =>
    "data" in each ? { ...each, data: digest(each.data) } : { ...each, url: digest(each.url) },
  );
  return { ...message, media };
}

export function storedRequest(request: ModelRequest): StoredRequest {
  const { system, messages, tools, result, temperature, maxTokens, providerOptions } = request;
  return copyJson({
    system,
    messages: messages.map(storedMessage),
    tools: tools.length > 0 ? tools : undefined,
    result,
    temperature,
    maxTokens,
    providerOptions: providerOptions && digest(JSON.stringify(providerOptions)),
  });
}

const END = "\n  ]\n}\n";

/** The size at which this process left each file that it has recorded. */
const sizes = new Map<string, number>();

/** The process's first exchange replaces the file, and each later one is written over its end: it is always whole JSON. */
export function recorder(file: string, model: string): (request: ModelRequest, reply: Reply) => void {
  const fs = require("node:fs") as typeof import("node:fs");
  const path = require("node:path") as typeof import("node:path");
  const target = path.resolve(file);
  if (fs.statSync(target, { throwIfNoEntry: false })?.size !== sizes.get(target)) sizes.delete(target);
  return (request, reply) => {
    const size = sizes.get(target);
    const exchange = {
      request: storedRequest(request),
      reply: { ...reply, message: storedMessage(reply.message) },
    };
    const text = `\n${JSON.stringify(exchange, null, 2)}`.replaceAll("\n", "\n    ") + END;
    if (size === undefined) {
      fs.mkdirSync(path.dirname(target), { recursive: true });
      const head = `{\n  "version": ${RECORDING_VERSION},\n  "model": ${JSON.stringify(model)},\n  "exchanges": [`;
      fs.writeFileSync(target, head + text);
    } else if (fs.statSync(target).size !== size) {
      refuse(
        "replay",
        `something else wrote to ${file} during this recording. Give each test file a recording of its own.`,
      );
    } else {
      fs.truncateSync(target, size - END.length);
      fs.appendFileSync(target, `,${text}`);
    }
    sizes.set(target, fs.statSync(target).size);
  };
}

function isExchange(given: unknown): boolean {
  const { request, reply } = Object(given) as Partial<Exchange>;
  if (typeof request?.system !== "string" || !Array.isArray(request.messages) || !reply?.usage) return false;
  return [...request.messages, reply.message].every((message) => typeof message?.content === "string");
}

export function readRecording(file: string): Recording {
  const { readFileSync } = require("node:fs") as typeof import("node:fs");
  const again = "Mend it, or record it again with LLMETHOD_RECORD=1.";
  let read: Partial<Recording> | null = null;
  try {
    read = JSON.parse(new TextDecoder().decode(readFileSync(file))) as Partial<Recording> | null;
  } catch (error) {
    refuse("replay", `${file} cannot be read as JSON in UTF-8 (${messageOf(error)}). ${again}`);
  }
  checkVersion(read, RECORDING_VERSION, `replay: ${file}`);
  if (!read?.version || !Array.isArray(read.exchanges))
    refuse("replay", `${file} is not a recording. Give replay() another file.`);
  const broken = read.exchanges.findIndex((each) => !isExchange(each));
  if (broken >= 0) refuse("replay", `${file} lacks part of exchange ${broken + 1}. ${again}`);
  return read as Recording;
}
