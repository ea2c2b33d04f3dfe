import type { Fields } from "../../internal";
import type { Change, Reply } from "../reply";
import type { Command } from "../request";
import type { Exchange } from "../thread";

/** What a stream begins with. */
export interface Opening {
  chatId: string;
  /** The request's body, or nothing for a GET. */
  body: Fields;
  exchanges: readonly Exchange[];
  /** The encoder's own copy. Each change is applied to it before the encoder hears of that change. */
  reply: Reply;
  /** See `Streamed`. */
  seen: number;
  inStep?: boolean;
}

export type Emit = (event: object) => void;

/** A wire format of chat clients. */
export interface Protocol {
  headers: Record<string, string>;
  /** What follows the last event. */
  trailer: string;
  read(body: Fields): Command;
  /** The messages that a client starts with. A reply that is still running is left out. */
  messages(exchanges: readonly Exchange[]): object[];
  /** Emits the reply as it stands, but not its end, and returns the function that emits each change. */
  encoder(opening: Opening, emit: Emit): (change: Change) => void;
}
