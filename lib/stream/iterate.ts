import { LlmethodError } from "../errors";
import { aborted, type CancelScope } from "../run/cancel";
import { Controls } from "../run/context";
import type { StreamSink } from "./sink";
import type { PartialReader, ReadOptions, ResultCodec } from "../schema/codec/codec";
import { partialReader } from "../schema/reply/partial";
import { Channel } from "./channel";

interface Yielder extends StreamSink {
  /** Yields what the final value has that was not yet yielded. */
  finish(value: unknown): void;
}

class TextYielder implements Yielder {
  readonly holdsGuarded = true;
  committed = false;
  #reader: PartialReader | undefined;
  #sent = "";

  constructor(private readonly channel: Channel<unknown>) {}

  begin({ outline }: ResultCodec, options: ReadOptions): void {
    // Narrowed by `returns`, a string may come as JSON, and is then yielded whole.
    this.#reader = outline.form === "text" ? partialReader(outline, options) : undefined;
    this.#sent = "";
  }

  text(text: string): void {
    this.#send(this.#reader?.push(text) ?? "");
  }

  beforeCalls(): void {
    this.#send(this.#reader?.end?.() ?? "");
  }

  finish(value: unknown): void {
    const text = value as string;
    if (text.startsWith(this.#sent)) return this.#send(text.slice(this.#sent.length));
    if (text.trim() === this.#sent.trim()) return;
    throw new LlmethodError(
      "invalid_output",
      "what was yielded proved not to be the answer, as when reasoning has no opening tag. Turn on the server's reasoning parser, or declare Promise<string>.",
      { value },
    );
  }

  #send(text: string): void {
    if (text === "") return;
    this.committed = true;
    this.#sent += text;
    this.channel.push(text);
  }
}

class ItemYielder implements Yielder {
  readonly holdsGuarded = true;
  #count = 0;
  #work = Promise.resolve();
  /** Undefined once an item of this reply has failed. */
  #reply: { reader: PartialReader; result: ResultCodec } | undefined;

  constructor(
    private readonly channel: Channel<unknown>,
    private readonly cancel: CancelScope,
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
          if (this.#reply !== reply || this.cancel.stopped) return;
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
      .catch((error: unknown) => this.cancel.stop(error));
  }

  settled(): Promise<void> {
    return this.cancel.race(this.#work);
  }

  finish(value: unknown): void {
    for (const item of (value as unknown[]).slice(this.#count)) this.channel.push(item);
  }
}

/** A run as text, or as checked items. Like a generator, it begins when it is first read. */
export function iterate(
  start: (controls: Controls) => Promise<unknown>,
  delivery: "text" | "items",
): AsyncIterable<unknown> {
  let controls: Controls | undefined;
  const channel: Channel<unknown> = new Channel(() => {
    if (controls) return;
    controls = new Controls();
    const yielder =
      delivery === "text" ? new TextYielder(channel) : new ItemYielder(channel, controls.cancel);
    controls.sinks.push(yielder);
    channel.endWith(start(controls), (value) => yielder.finish(value));
  });
  return channel.read(() => controls?.cancel.stop(aborted()));
}
