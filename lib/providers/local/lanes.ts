import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { LlamaContextSequence, LlamaModel, Token } from "node-llama-cpp" with {
  "resolution-mode": "import",
};
import type { Threads } from "./threads";

/** Requests up to this size run side by side. A longer one gets a context to itself. */
export const SHORT = 2048;
const SHORT_LANES = 4;
/** Fewer tokens than this are quicker to evaluate again than to copy. */
const WORTH_COPYING = 64;

/** Room for one request, which remembers what it last evaluated. */
export interface Lane {
  sequence: LlamaContextSequence;
  /** The tokens that it holds, or will hold once `filled` resolves. */
  tokens: readonly Token[];
  filled: Promise<void>;
}

interface Pool {
  all: Lane[];
  /** The least recently used comes first. */
  free: Lane[];
  waiting: (() => void)[];
}

export interface Lease {
  /** Holds as much of the prompt as any lane had evaluated, but never its last token. */
  sequence: LlamaContextSequence;
  /** Call when the prompt has been evaluated, so that others may copy it. */
  filled: () => void;
  release: () => void;
}

/** Shares out a model's contexts, so that concurrent requests take turns and a common prefix is evaluated once. */
export class Lanes {
  private readonly pools = new Map<number, Promise<Pool>>();
  private busy: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly model: LlamaModel,
    private readonly threads: Threads,
  ) {}

  /**
   * Runs one evaluation at a time. Left to itself, node-llama-cpp 3.21 batches those of several sequences, and
   * then sometimes gives one sequence the token that was meant for another.
   */
  alone<T>(evaluate: () => Promise<T>): Promise<T> {
    const result = this.busy.then(evaluate);
    this.busy = result.catch(() => undefined);
    return result;
  }

  async take(size: number, prompt: readonly Token[], signal?: AbortSignal): Promise<Lease> {
    const pool = await this.pool(size);
    while (pool.free.length === 0) await turn(pool, signal);
    const shared = (lane: Lane): number => sharedLength(lane.tokens, prompt);
    const closest = (lanes: Lane[]): Lane => lanes.reduce((a, b) => (shared(b) > shared(a) ? b : a));
    let lane = closest(pool.free);
    // It holds another method's prefix, which may be wanted again.
    if (shared(lane) < lane.tokens.length / 2) lane = pool.free[0]!;
    const best = closest(pool.all);
    const donor = shared(best) - shared(lane) >= WORTH_COPYING ? { ...best } : undefined;

    const { sequence } = lane;
    let filled!: () => void;
    pool.free.splice(pool.free.indexOf(lane), 1);
    lane.tokens = prompt;
    lane.filled = new Promise((resolve) => (filled = resolve));
    const release = (): void => {
      filled();
      lane.tokens = sequence.contextTokens;
      pool.free.push(lane);
      pool.waiting.shift()?.();
    };
    try {
      if (donor) await copy(donor, sequence);
      await sequence.adaptStateToTokens(prompt.slice(0, -1), false);
      return { sequence, filled, release };
    } catch (error) {
      release();
      throw error;
    }
  }

  private pool(size: number): Promise<Pool> {
    if (!this.pools.has(size)) {
      const sequences = size <= SHORT ? SHORT_LANES : 1;
      const pool = this.threads
        .createContext(this.model, { contextSize: size, sequences })
        .then((context) => {
          const all = Array.from({ length: sequences }, () => ({
            sequence: context.getSequence(),
            tokens: [],
            filled: Promise.resolve(),
          }));
          return { all, free: [...all], waiting: [] };
        });
      pool.catch(() => this.pools.delete(size));
      this.pools.set(size, pool);
    }
    return this.pools.get(size)!;
  }
}

function turn({ waiting }: Pool, signal: AbortSignal | undefined): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const wake = (): void => {
      signal?.removeEventListener("abort", leave);
      resolve();
    };
    const leave = (): void => {
      waiting.splice(waiting.indexOf(wake), 1);
      reject(signal!.reason as Error);
    };
    signal?.addEventListener("abort", leave);
    waiting.push(wake);
  });
}

function sharedLength(a: readonly Token[], b: readonly Token[]): number {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return length;
}

/** node-llama-cpp moves state between sequences only through a file. Only the user can read the folder. */
async function copy(donor: Lane, sequence: LlamaContextSequence): Promise<void> {
  await donor.filled;
  let folder: string | undefined;
  try {
    folder = await mkdtemp(join(tmpdir(), "llmethod-"));
    const file = join(folder, "state");
    await donor.sequence.saveStateToFile(file);
    await sequence.loadStateFromFile(file, { acceptRisk: true });
  } catch {
    // A full or read-only disk only costs time: the prompt is evaluated again.
    await sequence.clearHistory();
  } finally {
    if (folder) await rm(folder, { recursive: true, force: true });
  }
}
