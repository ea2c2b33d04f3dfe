import type { LlamaContextSequence, LlamaModel, Token } from "node-llama-cpp" with {
  "resolution-mode": "import",
};
import type { Threads } from "./threads";

/** Requests up to this size have several slots, so that methods which alternate each keep their prefix. */
export const SHORT_CONTEXT = 2048;
const SHORT_SLOTS = 4;

/** A slot is room for one request. It remembers the tokens that it last evaluated. */
export type Slot = LlamaContextSequence;

/** Shares a model's memory among requests, so that a common prefix is evaluated once. */
export class Slots {
  /** The slots of each size, the least recently used first. */
  private readonly bySize = new Map<number, Slot[]>();
  private queue: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly model: LlamaModel,
    private readonly threads: Threads,
  ) {}

  /**
   * Runs one request at a time, in order of arrival. node-llama-cpp 3.21 would batch concurrent ones, which
   * gains nothing on a CPU and sometimes gives one request the token that was meant for another.
   */
  inTurn<T>(work: () => Promise<T>, signal: AbortSignal | undefined): Promise<T> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const leave = (): void => reject(signal!.reason as Error);
      signal?.addEventListener("abort", leave);
      this.queue = this.queue.then(() => {
        signal?.removeEventListener("abort", leave);
        return signal?.aborted ? undefined : work().then(resolve, reject);
      });
    });
  }

  /** A slot that holds as much of the prompt as any had evaluated, but never its last token. Call it `inTurn`. */
  async take(size: number, prompt: readonly Token[]): Promise<Slot> {
    const slots = this.bySize.get(size) ?? (await this.create(size));
    const shared = (slot: Slot): number => sharedLength(slot.contextTokens, prompt);
    const closest = slots.reduce((a, b) => (shared(b) > shared(a) ? b : a));
    // A slot that mostly holds another method's prefix is kept for that method.
    const slot = shared(closest) < closest.contextTokens.length / 2 ? slots[0]! : closest;
    slots.push(...slots.splice(slots.indexOf(slot), 1));
    await slot.adaptStateToTokens(prompt.slice(0, -1), false);
    return slot;
  }

  private async create(size: number): Promise<Slot[]> {
    const sequences = size <= SHORT_CONTEXT ? SHORT_SLOTS : 1;
    const context = await this.threads.createContext(this.model, { contextSize: size, sequences });
    const slots = Array.from({ length: sequences }, () => context.getSequence());
    this.bySize.set(size, slots);
    return slots;
  }
}

function sharedLength(a: readonly Token[], b: readonly Token[]): number {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return length;
}
