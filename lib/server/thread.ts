import { Chat, type Store } from "../index";
import { keysOfChat, Log, memo, newId } from "../internal";
import type { Reply } from "./reply";

const THREAD_VERSION = 1;
const RECENT_THREADS = 100;

/** The threads of a store that this process used last, oldest first. Opening one reads only what has been added. */
const recentThreads = memo((_store: Store) => new Map<string, Thread>());

export interface UserFile {
  mediaType: string;
  /** In base64. */
  data: string;
  name?: string;
}

/** A message from the user. Its id is the client's. */
export interface UserInput {
  id: string;
  text: string;
  files: UserFile[];
}

export interface Exchange {
  input: UserInput;
  reply: Reply;
}

/** With `input`, it adds an exchange after the first `keep`. Without, it replaces the newest reply. */
interface ThreadChange {
  keep?: number;
  input?: UserInput;
  reply: Reply;
}

/** One user's chat as its clients see it. What the model sees is a `Chat` with the id `chatId`, in the same store. */
export class Thread {
  readonly chatId: string;
  readonly exchanges: Exchange[];
  readonly #log: Log<ThreadChange>;
  #chat: Chat | undefined;

  constructor(
    readonly store: Store,
    user: string,
    id: string,
  ) {
    this.chatId = JSON.stringify([user, id]);
    const recent = recentThreads(store);
    // Each request has its own copy, so that no other request changes the exchanges under it.
    const earlier = recent.get(this.chatId);
    const exchanges = (this.exchanges = earlier?.exchanges.slice() ?? []);
    this.#log = new Log(store, this.key("exchanges"), {
      what: "chatHandler: the chat",
      version: THREAD_VERSION,
      clear: () => exchanges.splice(0),
      apply({ keep = exchanges.length, input, reply }) {
        if (input) exchanges.splice(keep, Infinity, { input, reply });
        // The beginning of the log may have expired while a reply was being written.
        else if (exchanges.length > 0) exchanges.push({ input: exchanges.pop()!.input, reply });
      },
    });
    if (earlier) {
      this.#log.continueFrom(earlier.#log);
      this.#chat = earlier.#chat;
    }
    recent.delete(this.chatId);
    recent.set(this.chatId, this);
    if (recent.size > RECENT_THREADS) recent.delete(recent.keys().next().value!);
  }

  /** Only the newest exchange can be running or paused. */
  get newest(): Exchange | undefined {
    return this.exchanges.at(-1);
  }

  /** Whoever has the claim `writer` may change the thread. `reloaded` is explained in `ChatRequest.history`. */
  key(name: "exchanges" | "writer" | "reloaded"): string {
    return `thread/${this.chatId}/${name}`;
  }

  /** The log of a running reply's changes, or the request to stop it. Each resumption has its own. */
  keyOfReply({ id, resumes }: Reply, name: "changes" | "stop"): string {
    return `thread/${this.chatId}/${id}/${resumes}/${name}`;
  }

  /** A claim for no time at all shows whether the key is free, and leaves it so. */
  async hasWriter(): Promise<boolean> {
    return !(await this.store.claim(this.key("writer"), newId(), 0));
  }

  catchUp(): Promise<void> {
    return this.#log.catchUp();
  }

  write(change: ThreadChange): Promise<void> {
    return this.#log.write(change);
  }

  /** Call it under the claim `writer`. */
  async chat(): Promise<Chat> {
    return (this.#chat ??= await Chat.load(this.store, this.chatId));
  }

  async delete(): Promise<void> {
    recentThreads(this.store).delete(this.chatId);
    await this.store.delete(keysOfChat(this.chatId).turns);
    await this.store.delete(this.key("exchanges"));
  }
}
