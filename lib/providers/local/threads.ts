import { availableParallelism, cpus } from "node:os";
import type { Llama, LlamaContext, LlamaContextOptions, LlamaModel } from "node-llama-cpp" with {
  "resolution-mode": "import",
};

const INTERVAL_MS = 500;

/** Milliseconds of CPU time that other processes have used. */
function othersTime(): number {
  const all = cpus().reduce((sum, { times }) => sum + times.user + times.nice + times.sys + times.irq, 0);
  const { user, system } = process.cpuUsage();
  return all - (user + system) / 1000;
}

/**
 * Fits the thread count to the cores that other processes leave free. llama.cpp's threads spin while they
 * wait for each other, so one too many is far slower than one too few.
 */
export class Threads {
  private readonly most: number;
  private readonly cores: number;
  private count: number;
  private last = { at: performance.now(), time: othersTime() };

  constructor(private readonly llama: Llama) {
    this.count = this.most = Math.min(llama.cpuMathCores, availableParallelism());
    this.cores = Math.max(cpus().length, this.most);
  }

  /** A context never uses more threads than were allowed when it was made, so it is made with no limit. */
  createContext(model: LlamaModel, options: LlamaContextOptions): Promise<LlamaContext> {
    this.llama.maxThreads = this.most;
    return model.createContext({ ...options, threads: this.most });
  }

  /** Call before each pass through a model. */
  adjust(): void {
    const at = performance.now();
    if (at - this.last.at >= INTERVAL_MS) {
      const time = othersTime();
      const free = this.cores - (time - this.last.time) / (at - this.last.at);
      // A core counts as free while others use no more than a quarter of it.
      this.count = Math.max(1, Math.min(this.most, Math.floor(free + 0.25)));
      this.last = { at, time };
    }
    this.llama.maxThreads = this.count;
  }
}
