import { isDeepStrictEqual } from "node:util";
import { LlmethodError } from "../errors";
import type { PartialReader, ResultCodec } from "../schema/codec/codec";
import { partialReader } from "../schema/reply/partial";
import { currentFrame } from "./ambient";
import { Channel } from "./channel";
import { drive } from "./drive";
import type { Job } from "./job";
import { aborted } from "./lifetime";
import { Scope, type Watcher } from "./scope";

/** Snapshots of the value as it grows. Only the newest is made, when the reader asks for one. */
export function partials(scope: Scope, outcome: Promise<unknown>): Channel<unknown> {
  let reader: PartialReader | undefined;
  let last: { value: unknown } | undefined;
  const channel: Channel<unknown> = new Channel(() => {
    const snapshot = reader?.snapshot();
    if (snapshot) channel.push((last = snapshot).value);
  });
  scope.watchers.push({
    committed: false,
    begin: ({ outline }) => (reader = partialReader(outline)),
    text(text) {
      reader?.push(text);
      channel.wake();
    },
  });
  channel.endWith(outcome, (value) => {
    reader = undefined;
    if (!last || !isDeepStrictEqual(last.value, value)) channel.push(value);
  });
  return channel;
}

interface Yielder extends Watcher {
  /** Yields what the final value has that was not yet yielded. */
  finish(value: unknown): void;
}

class TextYielder implements Yielder {
  committed = false;
  #reader: PartialReader | undefined;
  #sent = "";

  constructor(private readonly channel: Channel<unknown>) {}

  begin({ outline }: ResultCodec): void {
    // Narrowed by `returns`, a string may come as JSON, and is then yielded whole.
    this.#reader = outline.form === "text" ? partialReader(outline) : undefined;
    this.#sent = "";
  }

  text(text: string): void {
    this.#send(this.#reader?.push(text) ?? "");
  }

  finish(value: unknown): void {
    if ((value as string).startsWith(this.#sent)) this.#send((value as string).slice(this.#sent.length));
  }

  #send(text: string): void {
    if (text === "") return;
    this.committed = true;
    this.#sent += text;
    this.channel.push(text);
  }
}

class ItemYielder implements Yielder {
  #count = 0;
  #work = Promise.resolve();
  /** Undefined once an item of this reply has failed. */
  #reply: { reader: PartialReader; result: ResultCodec } | undefined;

  constructor(
    private readonly channel: Channel<unknown>,
    private readonly scope: Scope,
  ) {}

  get committed(): boolean {
    return this.#count > 0;
  }

  begin(result: ResultCodec): void {
    if (this.committed) {
      throw new LlmethodError(
        "invalid_output",
        "the model called a tool after items had been yielded, so they may not stand. Call again, or declare Promise<T[]>.",
      );
    }
    this.#reply = { reader: partialReader(result.outline), result };
  }

  text(text: string): void {
    const reply = this.#reply;
    reply?.reader.push(text);
    const items = reply?.reader.takeItems() ?? [];
    if (!reply?.result.item || items.length === 0) return;
    const { item } = reply.result;
    this.#work = this.#work
      .then(async () => {
        for (const json of items) {
          const decoded = await item.decode(json);
          if (this.#reply !== reply || this.scope.lifetime.stopped) return;
          if (decoded.ok) {
            this.#count++;
            this.channel.push(decoded.value);
            continue;
          }
          // Before the first item, the whole reply can still go back for repair.
          this.#reply = undefined;
          if (this.committed) {
            const message = `item ${this.#count} does not fit the declared type (see error.issues), and earlier items were already yielded. Declare Promise<T[]> to have it repaired.`;
            throw new LlmethodError("invalid_output", message, {
              value: decoded.value,
              issues: decoded.issues,
            });
          }
        }
      })
      .catch((error: unknown) => this.scope.lifetime.stop(error));
  }

  settled(): Promise<void> {
    return this.scope.lifetime.race(this.#work);
  }

  finish(value: unknown): void {
    for (const item of (value as unknown[]).slice(this.#count)) this.channel.push(item);
  }
}

/** A run as text, or as checked items. Like a generator, it begins when it is first read. */
export function iterate(job: Job, delivery: "text" | "items"): AsyncIterable<unknown> {
  const frame = currentFrame();
  let scope: Scope | undefined;
  const channel: Channel<unknown> = new Channel(() => {
    if (scope) return;
    scope = new Scope(job, { frame: frame?.open ? frame : undefined });
    scope.lifetime.exposed = true;
    const yielder = delivery === "text" ? new TextYielder(channel) : new ItemYielder(channel, scope);
    scope.watchers.push(yielder);
    channel.endWith(drive(scope), (value) => yielder.finish(value));
  });
  return channel.read(() => scope?.lifetime.stop(aborted()));
}
