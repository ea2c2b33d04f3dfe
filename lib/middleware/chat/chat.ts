import { checkVersion, refuse } from "../../errors";
import { Lock } from "../../lock";
import type { Message } from "../../models/model";
import { copyJson } from "../../schema/json";
import type { Json, JsonObject } from "../../schema/types";

const CHAT_VERSION = 1;

export interface ChatOptions {
  /** Past this many characters, earlier turns are summarised. Default 400,000, about 100,000 tokens. */
  maxChars?: number;
}

export interface StoredTurn {
  /** The id of the run that made it. */
  id?: string;
  /** The call's own message, each round of tool calls, and the answer. Answers that were refused are left out. */
  messages: Message[];
  /**
   * Absent if the turn was completed. A `paused` one waits for a person, and becomes `interrupted` when the next
   * begins. An `intercepted` one was answered by middleware, and is never sent to a model.
   */
  status?: "paused" | "interrupted" | "intercepted";
  /** Names the prompt and the history that the turn's thinking data is bound to. */
  basis?: string;
  /** Sensitive answers in `messages` and the tools that gave them, to be kept out of the events of later turns. */
  secrets?: string[];
  secretTools?: string[];
  /** What middleware carries on to the next turn, by the middleware's name. */
  memory?: JsonObject;
}

export interface StoredChat {
  version: typeof CHAT_VERSION;
  maxChars?: number;
  turns: StoredTurn[];
  data?: Json;
}

/** One call's exclusive use of a chat. */
export interface OpenChat {
  readonly turns: readonly StoredTurn[];
  /** Adds a turn, or replaces the one with its id. */
  put(turn: StoredTurn): Promise<void>;
  remove(id: string): Promise<void>;
  close(): void;
}

/** Pass one as `chat`, and each call sees the calls before it. */
export class Chat {
  /** What a script must remember between turns. */
  data: Json | undefined;
  readonly maxChars: number | undefined;
  #turns: StoredTurn[] = [];
  readonly #lock = new Lock();

  constructor({ maxChars }: ChatOptions = {}) {
    this.maxChars = maxChars;
  }

  /** Loads what `toJSON` gave. */
  static from(json: unknown, options: ChatOptions = {}): Chat {
    const stored = json as Partial<StoredChat> | null | undefined;
    checkVersion(stored, CHAT_VERSION, "Chat.from: the chat");
    const whole = (turn: Partial<StoredTurn> | null): boolean =>
      Array.isArray(turn?.messages) && turn.messages.every((message) => typeof message?.content === "string");
    if (!stored?.version || !Array.isArray(stored.turns) || !stored.turns.every(whole))
      refuse(
        "Chat.from",
        "this is not a stored chat. Pass what toJSON() gave, parsed if you stored it as text.",
      );
    const chat = new Chat({ maxChars: options.maxChars ?? stored.maxChars });
    chat.#turns = copyJson(stored.turns);
    if (stored.data !== undefined) chat.data = copyJson(stored.data);
    return chat;
  }

  /** The messages that the model has seen, of every turn but one that is paused. */
  get messages(): Message[] {
    return this.#turns.flatMap(({ status, messages }) =>
      !status || status === "interrupted" ? messages : [],
    );
  }

  toJSON(): StoredChat {
    const maxChars = this.maxChars && Math.min(this.maxChars, Number.MAX_SAFE_INTEGER);
    return copyJson({ version: CHAT_VERSION, maxChars, turns: this.#turns, data: this.data });
  }

  /** For the chat middleware. It waits until the turns that began earlier have closed. */
  async open(): Promise<OpenChat> {
    const close = await this.#lock.acquire();
    const turns = this.#turns;
    return {
      turns,
      close,
      async put(turn) {
        const at = turn.id === undefined ? -1 : turns.findLastIndex(({ id }) => id === turn.id);
        turns[at < 0 ? turns.length : at] = turn;
      },
      async remove(id) {
        const at = turns.findLastIndex((turn) => turn.id === id);
        if (at >= 0) turns.splice(at, 1);
      },
    };
  }
}
