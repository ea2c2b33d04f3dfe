import { Chat, type Store } from "../index";
import { keysOfChat, Log, memo, newId } from "../internal";
import type { Reply } from "./reply";

const THREAD_VERSION = 1;
const RECENT_CHATS = 100;

/** The chats of a store that this process used last, oldest first. Opening one reads only what has been added. */
const recentChats = memo((_store: Store) => new Map<string, Chat>());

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
  readonly exchanges: Exchange[] = [];
  readonly #log: Log<ThreadChange>;

  constructor(
    readonly store: Store,
    user: string,
    id: string,
  ) {
    this.chatId = JSON.stringify([user, id]);
    const { exchanges } = this;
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
    const { store, chatId } = this;
    const recent = recentChats(store);
    const chat = recent.get(chatId) ?? (await Chat.load(store, chatId));
    recent.delete(chatId);
    recent.set(chatId, chat);
    if (recent.size > RECENT_CHATS) recent.delete(recent.keys().next().value!);
    return chat;
  }

  async delete(): Promise<void> {
    recentChats(this.store).delete(this.chatId);
    await this.store.delete(keysOfChat(this.chatId).turns);
    await this.store.delete(this.key("exchanges"));
  }
}
