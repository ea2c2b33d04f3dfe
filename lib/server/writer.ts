import {
  LlmethodError,
  PausedError,
  resume,
  withOptions,
  type Chat,
  type Listener,
  type Options,
} from "../index";
import { aborted, deleteRun, firstMessage, INTERRUPTED, readRun, type Claim } from "../internal";
import { Recorder } from "./recorder";
import { closed, closingChanges, copyOf, enqueue, LiveReply } from "./reply";
import type { Change, DataPart, Ending, Reply } from "./reply";
import { isStoreError } from "./store-errors";
import type { Thread, UserInput } from "./thread";

/** How often a running reply is written for other servers, and how often they read it. */
export const RELAY_MS = 150;
/** How long those changes are kept: while the reply runs, and for readers who are behind once it has ended. */
export const RUNNING_TTL_MS = 24 * 60 * 60_000;
export const ENDED_TTL_MS = 60_000;

/** The method that answers, with the options of one request's session. */
export interface Assistant {
  target: object;
  /** Calls the method on a view of `target`, and settles when its run does. */
  call(view: object, input: UserInput): Promise<unknown>;
  reasoning: boolean;
  /** Other servers may share the store. */
  shared: boolean;
  report(error: unknown): void;
}

/** Runs the newest exchange of a thread until it ends or pauses. It holds the thread's claim all the while. */
export class ReplyWriter {
  readonly live: LiveReply;
  readonly #recorder: Recorder;
  #stopping = false;
  #hasCalledTool = false;
  #wake: (() => void) | undefined;
  /** The changes that other servers have not been told of, and the newest attempt to tell them. */
  #unsent: Change[] = [];
  #relaying = Promise.resolve();
  #busy = false;

  constructor(
    private readonly assistant: Assistant,
    private readonly thread: Thread,
    private readonly claim: Claim,
    reply: Reply,
  ) {
    this.live = new LiveReply(copyOf(reply));
    this.#recorder = new Recorder(this.live, assistant.reasoning);
    if (assistant.shared) this.live.followers.add((change) => enqueue(this.#unsent, change));
  }

  /** On Cloudflare Workers only the request that began a run may abort it, so this wakes that request. */
  stop(): void {
    this.#stopping = true;
    this.#wake?.();
  }

  /** The server that wrote this text has gone, and the model will be asked for it again. */
  withdrawUnfinishedText(): void {
    this.#recorder.withdrawUnfinishedText();
  }

  /** Never rejects. `answers` are for a run that has paused. */
  async write(answers: Record<string, unknown> = {}): Promise<void> {
    const { assistant, thread, live } = this;
    const timer = assistant.shared ? setInterval(() => this.#relay(), RELAY_MS) : undefined;
    void new Promise<void>((resolve) => (this.#wake = resolve)).then(() =>
      this.#recorder.run?.stop(aborted()),
    );
    let ending: Ending;
    let isStored = false;
    try {
      ending = await this.#run(answers, await thread.chat());
      // The reply is stored before any client hears of its end.
      await this.claim.renew();
      await thread.write({ reply: closed(live.reply, ending) });
      isStored = true;
    } catch (error) {
      assistant.report(error);
      // The store still says that the reply is running, so the next request carries it on.
      ending = { status: "failed", code: "store" };
    }
    clearInterval(timer);
    for (const change of closingChanges(live.reply, ending)) live.apply(change);
    if (isStored) await this.#tidy().catch(assistant.report);
  }

  async #run(answers: Record<string, unknown>, chat: Chat): Promise<Ending> {
    const { assistant, thread } = this;
    const { reply } = this.live;
    // The store may have failed between the run's id and its first step.
    const isUnbegun = reply.runId && reply.resumes === 0 && !reply.parts.some(({ type }) => type === "tool");
    if (isUnbegun && !(await readRun(thread.store, reply.runId!)).progress.state) delete reply.runId;
    const { runId } = reply;
    const options: Options = {
      chat,
      store: thread.store,
      // It answers a web request, whatever tool of another user's run may be open.
      detached: true,
      use: [this.#recorder.valueReader, this.#recorder.middleware],
      onEvent: this.#listener(),
    };
    const view = withOptions(assistant.target, options);
    try {
      await (runId ? resume(view, runId, answers) : assistant.call(view, thread.newest!.input));
      return { status: "done" };
    } catch (error) {
      // To carry on after a call whose result the store may have missed would run that call again.
      if (isStoreError(error) && !this.#hasCalledTool) throw error;
      const code = error instanceof LlmethodError ? error.code : "handler";
      if (this.#stopping && (code === "aborted" || code === "paused")) {
        await this.#keepStopped(chat);
        return { status: "stopped" };
      }
      if (error instanceof PausedError) {
        const effects = this.live.reply.parts.find(
          (part): part is DataPart => part.type === "data" && part.name === "effects",
        );
        const repeated = (effects?.data.toolNames ?? []) as string[];
        this.#recorder.wait(error.pending, (name) => repeated.includes(name));
        return { status: "paused" };
      }
      assistant.report(error);
      return { status: "failed", code };
    }
  }

  /** A run waits for its listener, so its id is in the store before it does anything. */
  #listener(): Listener {
    const { reply } = this.live;
    const listener: Listener = async ({ type, runId, parentId }) => {
      this.#hasCalledTool ||= type === "toolStart";
      if (type !== "runStart" || parentId !== undefined) return;
      if (reply.runId === undefined) {
        reply.runId = runId;
        await this.thread.write({ reply: { ...this.thread.newest!.reply, runId } });
      }
      if (this.#stopping) this.#recorder.run!.stop(aborted());
    };
    return Object.assign(listener, { live: false });
  }

  /** A chat drops an unfinished reply, and its whole turn if no tool ran. The user still sees them, so the model must too. */
  async #keepStopped(chat: Chat): Promise<void> {
    const { run, unfinishedText } = this.#recorder;
    if (!run) return;
    const { id } = run;
    const asked = firstMessage(run);
    const content = `${unfinishedText}\n\n${INTERRUPTED}`.trim();
    await chat.hold(async ({ turns, put }) => {
      const kept = turns.findLast((turn) => turn.id === id);
      if (kept && (kept.status !== "interrupted" || unfinishedText === "")) return;
      const before = kept?.messages.slice(0, -1) ?? [asked];
      await put({
        ...kept,
        id,
        status: "interrupted",
        messages: [...before, { role: "assistant", content }],
      });
    });
  }

  async #tidy(): Promise<void> {
    const { reply } = this.live;
    await this.#relaying;
    await this.#send(ENDED_TTL_MS);
    if (reply.status !== "paused" && reply.runId) await deleteRun(this.thread.store, reply.runId);
  }

  #relay(): void {
    if (this.#busy) return;
    this.#busy = true;
    const { thread, live } = this;
    this.#relaying = Promise.all([
      this.#send(RUNNING_TTL_MS),
      thread.store.get(thread.keyOfReply(live.reply, "stop")),
    ])
      .then(
        ([, stop]) => (stop === undefined ? undefined : this.stop()),
        (error: unknown) => this.#recorder.run?.stop(error),
      )
      .finally(() => (this.#busy = false));
  }

  async #send(ttlMs: number): Promise<void> {
    const changes = this.#unsent.splice(0);
    if (changes.length === 0) return;
    const { thread, live } = this;
    await this.claim.renew();
    await thread.store.append(thread.keyOfReply(live.reply, "changes"), JSON.stringify(changes), ttlMs);
  }
}
