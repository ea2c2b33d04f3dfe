import { checkVersion, refuse } from "../errors";
import type { Message } from "../models/model";
import { copyJson } from "../schema/json";
import type { Json } from "../schema/types";
import { withoutOpaque } from "./state";

const CHAT_VERSION = 1;
const DEFAULT_MAX_CHARS = 400_000;
/** About what a provider charges for an image, whatever its size in bytes. */
const CHARS_PER_ATTACHMENT = 6_000;

export interface ChatOptions {
  /** The most characters of earlier turns to send. Default 400,000, about 100,000 tokens. */
  maxChars?: number;
}

interface StoredTurn {
  messages: Message[];
  /** Names the prompt and the history that the turn's thinking data is bound to. */
  basis?: string;
  /** Sensitive answers in `messages`, to be kept out of the events of later turns. */
  secrets?: string[];
}

export interface StoredChat {
  version: typeof CHAT_VERSION;
  maxChars?: number;
  turns: StoredTurn[];
  data?: Json;
}

/** One call's exclusive use of a chat. */
export interface Turn {
  /** Settles when the turns that began before this one have closed, with their secrets. */
  ready: Promise<string[]>;
  /** What to send before the new message. `prefix` identifies all that precedes the history in a request. */
  earlier(prefix: string): { messages: Message[]; basis: string };
  join(turn: StoredTurn): void;
  close(): void;
}

function sizeOf(message: Message): number {
  const further =
    message.role === "assistant"
      ? (message.calls ?? []).reduce((sum, call) => sum + call.arguments.length, 0)
      : (message.media?.length ?? 0) * CHARS_PER_ATTACHMENT;
  return message.content.length + further;
}

/** Pass one as `chat`, and each call sees the calls before it. A turn joins whole, when it completes. */
export class Chat {
  /** What a script must remember between turns. */
  data: Json | undefined;
  #turns: StoredTurn[] = [];
  #free = Promise.resolve();
  readonly #maxChars: number | undefined;

  constructor({ maxChars }: ChatOptions = {}) {
    this.#maxChars = maxChars;
  }

  /** Loads what `toJSON` gave. */
  static from(json: unknown, options: ChatOptions = {}): Chat {
    const stored = json as Partial<StoredChat> | null | undefined;
    checkVersion(stored, CHAT_VERSION, "Chat.from: the chat");
    const whole = (turn: Partial<StoredTurn> | null): boolean =>
      Array.isArray(turn?.messages) && turn.messages.every((message) => typeof message?.content === "string");
    if (!stored?.version || !Array.isArray(stored.turns) || !stored.turns.every(whole)) {
      refuse(
        "Chat.from",
        "this is not a stored chat. Pass what toJSON() gave, parsed if you stored it as text.",
      );
    }
    const chat = new Chat({ maxChars: options.maxChars ?? stored.maxChars });
    chat.#turns = copyJson(stored.turns);
    if (stored.data !== undefined) chat.data = copyJson(stored.data);
    return chat;
  }

  /** Every message of every completed turn. */
  get messages(): Message[] {
    return this.#turns.flatMap((turn) => turn.messages);
  }

  toJSON(): StoredChat {
    const maxChars = this.#maxChars && Math.min(this.#maxChars, Number.MAX_SAFE_INTEGER);
    return copyJson({ version: CHAT_VERSION, maxChars, turns: this.#turns, data: this.data });
  }

  /** For the run loop. */
  open(): Turn {
    const ready = this.#free;
    let close!: () => void;
    const closed = new Promise<void>((resolve) => (close = resolve));
    this.#free = ready.then(() => closed);
    return {
      ready: ready.then(() => this.#turns.flatMap((turn) => turn.secrets ?? [])),
      close,
      earlier: (prefix) => this.#earlier(prefix),
      join: (turn) => this.#turns.push(turn),
    };
  }

  #earlier(prefix: string): { messages: Message[]; basis: string } {
    const turns = this.#turns;
    let room = this.#maxChars ?? DEFAULT_MAX_CHARS;
    let first = turns.length;
    while (
      first > 0 &&
      (room -= turns[first - 1]!.messages.reduce((sum, each) => sum + sizeOf(each), 0)) >= 0
    )
      first--;
    const messages = turns.slice(first).flatMap((turn) => turn.messages);
    // Claude rejects thinking data unless all that came before it is unchanged.
    const intact = first === 0 && turns.every(({ basis }, index) => basis === `${prefix}:${index}`);
    return intact
      ? { messages, basis: `${prefix}:${turns.length}` }
      : { messages: messages.map(withoutOpaque), basis: "" };
  }
}
