// What a recording's file holds, and how its older version is brought up to date.
import type { Message, ModelRequest, Reply } from "../../index";

export const RECORDING_VERSION = 2;

/** All that decides a reply, apart from the messages. */
export interface Settings extends Pick<
  ModelRequest,
  "system" | "result" | "toolChoice" | "temperature" | "maxTokens" | "reasoning"
> {
  tools?: ModelRequest["tools"];
  /** A digest, since they may hold credentials. */
  providerOptions?: string;
}

/** A request and its reply. What an earlier exchange already holds is referred to, and not repeated. */
export interface Exchange {
  /** The request's settings, or the index of the earlier exchange that has them. */
  settings: Settings | number;
  /** The request begins with the first `messages` messages of the earlier exchange with this index. */
  after?: { exchange: number; messages: number };
  /** The rest of the request's messages. */
  messages: Message[];
  reply: Reply;
}

export interface Recording {
  version: number;
  model: string;
  exchanges: Exchange[];
}

/** Version 1 stored every request whole. */
export function fromVersion1(stored: unknown): Exchange {
  const { request, reply } = Object(stored) as { request?: Settings & { messages: Message[] }; reply: Reply };
  const { messages, ...settings } = Object(request) as NonNullable<typeof request>;
  return { settings, messages, reply };
}

export function isExchange(given: unknown, index: number, all: readonly Exchange[]): boolean {
  const { settings, after, messages, reply } = Object(given) as Partial<Exchange>;
  const earlier = (place: number): Exchange | undefined => (place < index ? all[place] : undefined);
  const own = (typeof settings === "number" ? earlier(settings)?.settings : settings) as Settings | undefined;
  if (typeof own?.system !== "string" || !Array.isArray(messages) || !reply?.usage) return false;
  const start = after && earlier(after.exchange);
  if (after && !(start && after.messages <= (start.after?.messages ?? 0) + start.messages.length))
    return false;
  return [...messages, reply.message].every((message) => typeof message?.content === "string");
}
