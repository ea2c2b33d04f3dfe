import { checkVersion, refuse } from "../../errors";
import { newId } from "../../hash";
import { Lock } from "../../lock";
import type { Call, Message } from "../../models/model";
import type { State } from "../../run/state";
import { copyJson } from "../../schema/json";
import type { Json } from "../../schema/types";
import { holdClaim, type Claim } from "../../store/claim";
import { Log } from "../../store/log";
import { defaultStore, loadState } from "../../store/saved-runs";
import type { Store } from "../../store/store";
import { effectsOf, standingEffects } from "./effects";
import { History } from "./history";
import { importTurns, type ImportedMessage } from "./import";
import { nestedEffects } from "./note-effects";
import { CHAT_VERSION, type ChatChange, type DraftEntry, type StoredChat, type StoredTurn } from "./stored";
import { entriesOf, type TranscriptEntry } from "./transcript";
import { draftedTurn, endRuns, resumedTurns } from "./unfinished";

export type { StoredChat, StoredTurn };

/** Each unfinished turn costs a look into the store, so only this many of the newest turns are considered. */
const RECENT_TURNS = 20;

export interface ChatOptions {
  /** Past this many characters, earlier turns are summarised. Default 400,000, about 100,000 tokens. */
  maxChars?: number;
}

/** One call's exclusive use of a chat. */
export interface OpenChat {
  readonly turns: readonly StoredTurn[];
  /** What the turns add up to. With the id of a turn that the chat has, only those before it. */
  history(before?: string): History;
  /** Adds a turn, or replaces the one with its id. */
  put(turn: StoredTurn): Promise<void>;
  remove(id: string): Promise<void>;
  /** If this call never ends its turn, the next to open the chat makes one of the entries. */
  draft(entry: DraftEntry): Promise<void>;
  /** Brings up to date the turns whose runs were resumed without this chat, in this process or with a store. */
  updateResumed(): Promise<void>;
  /** Removes every turn but the first `count`, and resolves to their calls whose effects stand. */
  keep(count: number): Promise<Call[]>;
  close(): void;
}

/** The keys of a chat in a store. */
export function keysOfChat(id: string): { turns: string; claim: string } {
  return { turns: `chat/${id}/turns`, claim: `chat/${id}/claim` };
}

/** Pass one as `chat`, and each call sees the calls before it. */
export class Chat {
  /** What a script must remember between turns. */
  data: Json | undefined;
  readonly maxChars: number | undefined;
  readonly #turns: StoredTurn[] = [];
  /** Every id that a turn has had, so that a new turn needs no search. */
  readonly #ids = new Set<string | undefined>();
  /** It is begun again after any change but the addition of a turn. */
  #history: History | undefined;
  #draft: DraftEntry[] = [];
  #home: { store: Store; claim: string; log: Log<ChatChange> } | undefined;
  /** The `store` option of the newest turn that had one. */
  #runStore: Store | undefined;
  readonly #lock = new Lock();

  constructor({ maxChars }: ChatOptions = {}) {
    this.maxChars = maxChars;
  }

  /** Loads what `toJSON` gave, or imports a list of messages. */
  static from(source: readonly ImportedMessage[] | unknown, options: ChatOptions = {}): Chat {
    const stored = Array.isArray(source)
      ? { version: CHAT_VERSION, turns: importTurns(source) }
      : (source as Partial<StoredChat> | null | undefined);
    checkVersion(stored, CHAT_VERSION, "Chat.from: the chat");
    const whole = (turn: Partial<StoredTurn> | null): boolean =>
      Array.isArray(turn?.messages) && turn.messages.every((message) => typeof message?.content === "string");
    if (!stored?.version || !Array.isArray(stored.turns) || !stored.turns.every(whole))
      refuse(
        "Chat.from",
        "this is not a stored chat. Pass what toJSON() gave, parsed if you stored it as text, or a list of messages.",
      );
    const { maxChars, turns, data } = stored as StoredChat;
    const chat = new Chat({ maxChars: options.maxChars ?? maxChars });
    chat.#apply({ add: copyJson(turns) });
    if (data !== undefined) chat.data = copyJson(data);
    return chat;
  }

  /**
   * The chat with this id in a store. Each turn is written as it ends, and processes that share the store take
   * turns. A chat that the store does not have yet begins with the turns of `options.from`, or with none.
   */
  static async load(store: Store, id: string, options: ChatOptions & { from?: Chat } = {}): Promise<Chat> {
    if (typeof store?.claim !== "function" || typeof id !== "string" || id === "")
      refuse("Chat.load", "pass a store from llmethod/store, and the chat's id.");
    const chat = new Chat(options);
    const keys = keysOfChat(id);
    const log = new Log<ChatChange>(store, keys.turns, {
      what: "Chat.load: the chat",
      version: CHAT_VERSION,
      apply: (change) => chat.#apply(change),
      clear: () => chat.#apply({ keep: 0 }),
    });
    chat.#home = { store, claim: keys.claim, log };
    await log.catchUp();
    // A claim for no time at all shows that the draft's writer has gone.
    if (chat.#draft.length > 0 && (await store.claim(keys.claim, newId(), 0))) (await chat.open()).close();
    const first = options.from?.toJSON();
    if (first && chat.#turns.length === 0) {
      await chat.hold(async ({ turns }) => {
        if (turns.length === 0) await log.write({ add: first.turns, data: first.data });
      });
    }
    return chat;
  }

  /** The messages that the model has seen, of every turn but one that is paused. */
  get messages(): Message[] {
    return this.#turns.flatMap(({ status, messages }) =>
      !status || status === "interrupted" ? messages : [],
    );
  }

  /** The conversation as a person would read it. */
  get transcript(): TranscriptEntry[] {
    return this.#turns.flatMap(entriesOf);
  }

  /**
   * Removes the turn that has this entry of the transcript, and all later turns. It resolves to the tool calls in
   * them that may have changed something. The model is still told of those, so that it does not repeat them.
   * Their runs can no longer be resumed. `store` is the one that those had, if this object has taken no turn with it.
   */
  rewind(id: string, { store }: { store?: Store } = {}): Promise<Call[]> {
    return this.hold(async ({ turns, keep, put }) => {
      const at = turns.findIndex((turn, index) => entriesOf(turn, index).some((entry) => entry.id === id));
      if (at < 0) refuse("chat.rewind", `the transcript has no entry with the id ${JSON.stringify(id)}.`);
      const removed = turns.slice(at);
      const stores = this.#storesOfRuns(store);
      if (stores.length === 1 && removed.some(({ pausedInStore }) => pausedInStore))
        refuse(
          "chat.rewind",
          "a turn has paused in a store, where it could still be approved. Pass that store: rewind(id, { store }).",
        );
      await endRuns(removed, stores);
      for (const turn of await resumedTurns(removed, stores)) await put(turn);
      // A chat that a script has called keeps its turns in `data`, and they come after all the others.
      const { open, ...rest } = Object(this.data) as { open?: { state?: State } };
      if (open?.state?.kind === "script") {
        this.data = rest as Json;
        await put({ id: newId(), messages: [], nested: nestedEffects(loadState(open.state)) });
      }
      return keep(at);
    });
  }

  /** A turn that is under way is included, as interrupted, once it has called a tool that may change something. */
  toJSON(): StoredChat {
    const turns = [...this.#turns];
    const drafted = draftedTurn(this.#draft, turns);
    if (drafted) this.#place(drafted, turns);
    const maxChars = this.maxChars && Math.min(this.maxChars, Number.MAX_SAFE_INTEGER);
    return copyJson({ version: CHAT_VERSION, maxChars, turns, data: this.data });
  }

  /** For the chat middleware. It waits until the turns that began earlier have closed. `store` is the run's. */
  async open(store?: Store): Promise<OpenChat> {
    this.#runStore = store ?? this.#runStore;
    const unlock = await this.#lock.acquire();
    const home = this.#home;
    let claim: Claim | undefined;
    let isClosed = false;
    const writing = new Lock();
    const close = (): void => {
      isClosed = true;
      if (claim) void writing.hold(claim.release).then(unlock);
      else unlock();
    };
    const write = async (change: ChatChange): Promise<void> => {
      if (!home) return this.#apply(change);
      await writing.hold(async () => {
        await claim!.renew();
        await home.log.write(change.draft ? change : { ...change, data: this.data });
      });
    };
    const turns = this.#turns;
    try {
      // A claim that is lost shows at the next write, which renews it first.
      claim = home && (await holdClaim(home.store, home.claim, { race: (work) => work, stop() {} }));
      await home?.log.catchUp();
      if (this.#draft.length > 0) await write({ put: draftedTurn(this.#draft, turns) });
    } catch (error) {
      close();
      throw error;
    }
    return {
      turns,
      close,
      history: (before) => {
        const at = this.#indexOf(before);
        if (at >= 0) return new History().extend(turns.slice(0, at));
        return (this.#history ??= new History()).extend(turns);
      },
      put: (turn) => write({ put: turn }),
      remove: (id) => write({ remove: id }),
      draft: async (draft) => (isClosed ? undefined : write({ draft })),
      updateResumed: async () => {
        for (const turn of await resumedTurns(turns.slice(-RECENT_TURNS), this.#storesOfRuns()))
          await write({ put: turn });
      },
      async keep(count) {
        // The effects of an earlier rewind to the same place stand just before it.
        const from = turns[count - 1]?.origin === "rewind" ? count - 1 : count;
        const standing = standingEffects(turns.slice(from));
        await write({ keep: from, put: standing });
        return standing ? effectsOf(standing).map(({ call }) => call) : [];
      },
    };
  }

  /** @internal Opens the chat for as long as `work` takes. */
  async hold<T>(work: (open: OpenChat) => Promise<T>): Promise<T> {
    const open = await this.open();
    try {
      return await work(open);
    } finally {
      open.close();
    }
  }

  #storesOfRuns(store = this.#runStore ?? this.#home?.store): Store[] {
    return store ? [defaultStore(), store] : [defaultStore()];
  }

  #indexOf(id: string | undefined): number {
    return id === undefined || !this.#ids.has(id) ? -1 : this.#turns.findLastIndex((turn) => turn.id === id);
  }

  #place(turn: StoredTurn, turns: StoredTurn[]): void {
    const at = this.#indexOf(turn.id);
    turns[at < 0 ? turns.length : at] = turn;
  }

  #apply({ keep, add = [], put, remove, draft, data }: ChatChange): void {
    if (draft) return void this.#draft.push(draft);
    this.#draft = [];
    const turns = this.#turns;
    if (keep !== undefined || this.#indexOf(remove ?? put?.id) >= 0) this.#history = undefined;
    if (keep !== undefined) turns.splice(keep);
    for (const turn of add) turns.push(turn);
    if (put) this.#place(put, turns);
    for (const turn of [...add, put]) this.#ids.add(turn?.id);
    if (this.#indexOf(remove) >= 0) turns.splice(this.#indexOf(remove), 1);
    if (data !== undefined) this.data = data;
  }
}
