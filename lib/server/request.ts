// Reading what a client sends, none of which is trusted.
import { Media } from "../index";
import { decodeText, isObject, type Fields } from "../internal";
import type { UserFile, UserInput } from "./thread";

const MAX_ID_CHARS = 256;
/** Enough base64 for the first kilobyte of a file, which shows its type. */
const TELLING_CHARS = 1368;

export interface Limits {
  /** The most bytes in a request's body. Default 32 MiB. */
  maxBodyBytes: number;
  /** The most bytes in one attachment. Default 10 MiB. */
  maxFileBytes: number;
  /** The most characters in one message. Default 100,000. */
  maxMessageChars: number;
}

export const DEFAULT_LIMITS: Limits = {
  maxBodyBytes: 32 * 2 ** 20,
  maxFileBytes: 10 * 2 ** 20,
  maxMessageChars: 100_000,
};

/** A request that is refused. Its message is sent to the client. */
export class HttpError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export function badRequest(message: string): never {
  throw new HttpError(400, message);
}

/** A person's answer to an approval, or to a question. */
export type Answer = { approved: boolean; reason?: string } | { value: unknown } | { cancelled: true };

/**
 * All that is taken from a request. If the chat already has a message with the id of `input`, `repeat` says what is
 * meant: to `rejoin` its reply, to `edit` it, to `regenerate` its reply, or whatever its text and state suggest.
 */
export interface Command {
  chatId: string;
  input?: UserInput;
  repeat?: "rejoin" | "edit" | "regenerate" | "infer";
  answers: Map<string, Answer>;
}

export const fieldsOf = (value: unknown): Fields => (isObject(value) ? value : {});

export const listOf = (value: unknown): Fields[] => (Array.isArray(value) ? value.map(fieldsOf) : []);

export function idOf(value: unknown, what: string): string {
  if (typeof value === "string" && value !== "" && value.length <= MAX_ID_CHARS) return value;
  return badRequest(`${what} must be a string of 1 to ${MAX_ID_CHARS} characters.`);
}

/** A page on another site cannot send this content type without the server's consent, so cookies are safe to use. */
export async function readBody(request: Request, maxBytes: number): Promise<Fields> {
  if (!/^application\/json\s*(;|$)/i.test(request.headers.get("content-type") ?? ""))
    throw new HttpError(415, "The content type must be application/json.");
  const checkSize = (bytes: number): void => {
    if (bytes > maxBytes) throw new HttpError(413, `The request is larger than ${maxBytes} bytes.`);
  };
  checkSize(Number(request.headers.get("content-length")));
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of (request.body ?? []) as AsyncIterable<Uint8Array>) {
    checkSize((size += chunk.length));
    chunks.push(chunk);
  }
  const bytes = new Uint8Array(size);
  chunks.reduce((at, chunk) => (bytes.set(chunk, at), at + chunk.length), 0);
  try {
    return fieldsOf(JSON.parse(decodeText(bytes, "the request")));
  } catch {
    return badRequest("The request is not JSON in UTF-8.");
  }
}

/** A file's type is taken from its bytes, whatever the client calls it. No address is ever fetched. */
export function fileOf(base64: unknown, name: unknown): UserFile {
  if (typeof base64 !== "string" || base64.length % 4 !== 0 || !/^[A-Za-z0-9+/]+={0,2}$/.test(base64))
    badRequest("An attachment must be sent as its bytes in base64, and not by its address.");
  const start = Uint8Array.from(atob(base64.slice(0, TELLING_CHARS)), (char) => char.charCodeAt(0));
  try {
    const { mediaType } = Media.fromBytes(start);
    return {
      mediaType,
      data: base64,
      ...(typeof name === "string" && { name: name.slice(0, MAX_ID_CHARS) }),
    };
  } catch {
    throw new HttpError(415, "An attachment must be a PNG, JPEG, GIF, WebP or PDF.");
  }
}

export const dataUrl = ({ mediaType, data }: UserFile): string => `data:${mediaType};base64,${data}`;

export function inputOf(id: unknown, texts: unknown[], files: UserFile[]): UserInput {
  if (texts.some((text) => typeof text !== "string")) badRequest("A message's text must be a string.");
  const text = texts.join("\n");
  if (text.trim() === "" && files.length === 0) badRequest("The message is empty.");
  return { id: idOf(id, "A message's id"), text, files };
}

export function approvalOf({ approved, reason, editedArgs }: Fields): { approved: boolean; reason?: string } {
  if (editedArgs !== undefined)
    badRequest("The arguments of a call cannot be edited. Deny it, with a reason.");
  if (typeof approved !== "boolean") badRequest('An approval needs "approved": true or false.');
  return { approved, ...(typeof reason === "string" && { reason }) };
}

export function checkLimits({ input, answers }: Command, { maxFileBytes, maxMessageChars }: Limits): void {
  const lengths = [...answers.values()].map((answer) => JSON.stringify(answer).length);
  if ([input?.text.length ?? 0, ...lengths].some((length) => length > maxMessageChars))
    throw new HttpError(413, `The message is longer than ${maxMessageChars} characters.`);
  const bytesOf = ({ data }: UserFile): number =>
    (data.length / 4) * 3 - data.slice(-2).split("=").length + 1;
  if (input?.files.some((file) => bytesOf(file) > maxFileBytes))
    throw new HttpError(413, `An attachment is larger than ${maxFileBytes} bytes.`);
}
