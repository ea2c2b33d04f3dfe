import { deleteRun, denied, holdClaim, newId, type Claim } from "../internal";
import { isAskedBy, partsSeen, settledBy, takeAnswers } from "./answers";
import { RemoteReply } from "./follow";
import { closed, LiveReply, type Reply } from "./reply";
import { HttpError, type Command } from "./request";
import type { Exchange, Thread, UserInput } from "./thread";
import { ENDED_TTL_MS, ReplyWriter, RUNNING_TTL_MS, type Assistant } from "./writer";

/** A reply to stream to a client. */
export interface Streamed {
  live: LiveReply;
  /** How many of its parts the client already has. */
  seen: number;
  /** The client's messages are the thread's, so it needs nothing but this reply. */
  inStep?: boolean;
}

/** What the requests of one process share. */
export interface ServerProcess {
  /** The replies that this process is writing, by their ids. */
  writers: Map<string, ReplyWriter>;
  /** Keeps the process alive until work that outlasts its request has settled. */
  waitUntil(work: Promise<void>): void;
}

/** One request's dealings with one thread. Every change is made under the thread's claim, after a fresh read. */
export class ChatRequest {
  /** Held by this request, until it is released or passed to a writer. */
  #claim: Claim | undefined;

  constructor(
    private readonly server: ServerProcess,
    private readonly assistant: Assistant,
    private readonly thread: Thread,
    private readonly signal: () => AbortSignal,
  ) {}

  async send({ input, repeat, answers }: Command): Promise<Streamed | undefined> {
    await this.thread.catchUp();
    const isNew = input && this.#indexOf(input) < 0;
    if (answers.size > 0 && !isNew) return this.#answer(answers);
    if (!input) return this.thread.newest && this.#follow(this.thread.newest.reply);
    const known = this.#rejoined(input, repeat);
    if (known) return this.#follow(known);
    // The reply that is running is among those that an edit removes.
    if (!isNew) await this.#askToStop();
    return this.#claimed(async () => {
      const twin = isNew ? this.thread.exchanges[this.#indexOf(input)] : undefined;
      if (twin) return this.#follow(twin.reply);
      const wasOpen = await this.#abandon();
      return { live: await this.#begin(input, repeat), seen: 0, inStep: isNew && !wasOpen };
    });
  }

  /** The newest reply from its beginning, if the client cannot have all of it. */
  async join(): Promise<Streamed | undefined> {
    const { thread } = this;
    await thread.catchUp();
    const reply = thread.newest?.reply;
    if (!reply) return undefined;
    const isOpen = reply.status === "running" || reply.status === "paused";
    const missed = isOpen || (await thread.store.get(thread.key("reloaded"))) === reply.id;
    return missed ? this.#follow(reply) : undefined;
  }

  /**
   * A reply that is running is left for `join`, and may end before the client gets there. So the key `reloaded`
   * names it for a while, and `join` sends it even then.
   */
  async history(): Promise<Exchange[]> {
    const { thread } = this;
    await thread.catchUp();
    const reply = thread.newest?.reply;
    if (reply?.status === "running") await thread.store.set(thread.key("reloaded"), reply.id, ENDED_TTL_MS);
    return thread.exchanges;
  }

  /** Resolves once the newest reply has ended. With `erase`, the chat is then deleted. */
  async stop(erase = false): Promise<void> {
    await this.thread.catchUp();
    const stopped = this.thread.newest?.reply.id;
    await this.#askToStop();
    await this.#claimed(async () => {
      if (erase || this.thread.newest?.reply.id === stopped) await this.#abandon();
      if (erase) await this.thread.delete();
    });
  }

  #indexOf({ id }: UserInput): number {
    return this.thread.exchanges.findLastIndex(({ input }) => input.id === id);
  }

  /** The reply to a message that was sent before, unless the client wants another. */
  #rejoined(input: UserInput, repeat: Command["repeat"]): Reply | undefined {
    const known = this.thread.exchanges[this.#indexOf(input)];
    const isRunning = known?.reply.status === "running" && known.input.text === input.text;
    return repeat === "rejoin" || (repeat === "infer" && isRunning) ? known?.reply : undefined;
  }

  /** Adds an exchange. If the thread has its message already, that one and all after it are removed first. */
  async #begin(sent: UserInput, repeat: Command["repeat"]): Promise<LiveReply> {
    const { thread } = this;
    const reply: Reply = { id: newId(), status: "running", parts: [], resumes: 0 };
    const at = this.#indexOf(sent);
    const removed = at < 0 ? [] : thread.exchanges.slice(at);
    if (at >= 0) {
      const runs = new Set(removed.map((exchange) => exchange.reply.runId));
      const chat = await thread.chat();
      const effects = await chat.hold(({ turns, keep }) => {
        const first = turns.findIndex(({ id }) => id !== undefined && runs.has(id));
        return keep(first < 0 ? turns.length : first);
      });
      const data = { toolNames: [...new Set(effects.map(({ name }) => name))] };
      if (effects.length > 0) reply.parts.push({ type: "data", name: "effects", id: "effects", data });
    }
    const input = repeat === "regenerate" ? (removed[0]?.input ?? sent) : sent;
    await thread.write({ keep: thread.exchanges.length - removed.length, input, reply });
    return this.#write(reply).live;
  }

  async #answer(answers: Command["answers"]): Promise<Streamed> {
    const { thread } = this;
    const asking = (): Reply => {
      const found = thread.exchanges.findLast(({ reply }) => reply.parts.some(isAskedBy(answers)));
      if (!found) throw new HttpError(404, "This chat has no approval or question with that id.");
      return found.reply;
    };
    const seen = partsSeen(answers, asking());
    // While the run goes on from one answer, another call of the same pause may still wait.
    const waits = asking().parts.some(
      (part) => isAskedBy(answers)(part) && "state" in part && part.state === "waiting",
    );
    if (!waits) return { ...(await this.#follow(asking())), seen };
    return this.#claimed(async () => {
      if (settledBy(answers, asking()).length > 0) {
        const taken = await takeAnswers(answers, asking());
        if (taken) {
          await thread.write({ reply: taken.reply });
          return { live: this.#write(taken.reply, taken.given).live, seen };
        }
        await this.#abandon();
      }
      return { ...(await this.#follow(asking())), seen };
    });
  }

  async #follow(known: Reply): Promise<Streamed> {
    // It may have ended since the thread was read, and its writer be gone.
    if (known.status === "running") await this.thread.catchUp();
    const reply = this.thread.exchanges.findLast((each) => each.reply.id === known.id)?.reply ?? known;
    if (reply.status !== "running") return { live: new LiveReply(reply), seen: 0 };
    const local = this.server.writers.get(reply.id)?.live;
    if (local?.reply.resumes === reply.resumes) return { live: local, seen: 0 };
    const takeOver = (): Promise<boolean> =>
      this.#claimed(async () => {
        const newest = this.thread.newest?.reply;
        const running = newest?.status === "running" && newest.id === reply.id;
        if (running) this.#write(await this.#recovered(newest)).withdrawUnfinishedText();
        return running && newest.resumes === reply.resumes;
      });
    // If its server is known to be gone, the client is never sent the text that is about to be withdrawn.
    if (!this.#claim && !(await this.thread.hasWriter())) {
      const writer = (await takeOver()) && this.server.writers.get(reply.id);
      if (writer) return { live: writer.live, seen: 0 };
    }
    const live = new RemoteReply(this.thread, reply);
    await live.catchUp();
    live.follow(takeOver).catch((error: unknown) => {
      if (live.followers.size > 0) this.assistant.report(error);
      live.apply({ status: "failed", code: "store" });
    });
    return { live, seen: 0 };
  }

  /** A reply whose server has gone, as far as that had got. */
  async #recovered(reply: Reply): Promise<Reply> {
    const remote = new RemoteReply(this.thread, reply);
    await remote.catchUp();
    return remote.reply;
  }

  async #askToStop(): Promise<void> {
    const { thread } = this;
    const reply = thread.newest?.reply;
    if (reply?.status !== "running") return;
    const writer = this.server.writers.get(reply.id);
    if (writer) writer.stop();
    else await thread.store.set(thread.keyOfReply(reply, "stop"), "", RUNNING_TTL_MS);
  }

  /** Ends the newest reply if it is paused, or was running on a server that has gone. It says whether it did. */
  async #abandon(): Promise<boolean> {
    const { thread, assistant } = this;
    const reply = thread.newest?.reply;
    if (reply?.status === "running") {
      // Resuming it, only to stop it, puts the calls that it had made into the chat.
      const writer = new ReplyWriter(assistant, thread, this.#claim!, await this.#recovered(reply));
      writer.stop();
      await writer.write();
    } else if (reply?.status === "paused") {
      await thread.write({ reply: closed(reply, { status: "stopped" }) });
      await deleteRun(thread.store, reply.runId!);
      const chat = await thread.chat();
      await chat.hold(async ({ turns, put }) => {
        const turn = turns.findLast(({ id }) => id === reply.runId);
        if (turn) await put(denied(turn));
      });
    } else return false;
    return true;
  }

  /** Has the newest reply written in the background, and passes the claim on to its writer. */
  #write(reply: Reply, answers?: Record<string, unknown>): ReplyWriter {
    const { writers, waitUntil } = this.server;
    const claim = this.#claim!;
    this.#claim = undefined;
    const writer = new ReplyWriter(this.assistant, this.thread, claim, reply);
    writers.set(reply.id, writer);
    waitUntil(
      writer.write(answers).then(() => {
        writers.delete(reply.id);
        return claim.release();
      }),
    );
    return writer;
  }

  /** Waits for the reply that is being written, unless the client leaves first. */
  async #claimed<T>(work: () => Promise<T>): Promise<T> {
    const { thread } = this;
    const race = <R>(wait: Promise<R>): Promise<R> => {
      if (this.signal().aborted)
        throw new HttpError(408, "The client left while an earlier answer was running.");
      return wait;
    };
    // A claim that is lost shows at the writer's next write, which renews it first.
    this.#claim = await holdClaim(thread.store, thread.key("writer"), { race, stop() {} });
    try {
      await thread.catchUp();
      return await work();
    } finally {
      await this.#claim?.release();
      this.#claim = undefined;
    }
  }
}
