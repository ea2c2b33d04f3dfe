/** Starts the work on one input. The outer promise is for the start, and `result` is for the end. */
export type Start<In, Out> = (
  input: In,
  index: number,
) => Promise<{ result: Out | Promise<Out> } | undefined>;

/** Works on many inputs at once, and gives the results in input order. It holds at most `window` of them. */
export class OrderedPool<In, Out> {
  readonly #finished = new Map<number, Out>();
  #yielded = 0;
  #active = 0;
  #reading = true;
  #stop: { error: unknown } | undefined;
  #sleepers: (() => void)[] = [];

  constructor(private readonly window: number) {}

  /** How many inputs are being worked on. */
  get active(): number {
    return this.#active;
  }

  get stopped(): boolean {
    return this.#stop !== undefined;
  }

  /** Starts no more work. Once that under way has ended, `run` throws the first error that was given here. */
  stop(error: unknown): void {
    this.#stop ??= { error };
    this.#wake();
  }

  /** Waits for a condition that can change only when work ends, a result is taken, or the pool stops. */
  async until(condition: () => boolean): Promise<void> {
    while (!condition()) await new Promise<void>((wake) => this.#sleepers.push(wake));
  }

  /** After a stop, the results are given as far as the last one that is `worthGiving`. */
  async *run(
    inputs: Iterable<In> | AsyncIterable<In>,
    start: Start<In, Out>,
    worthGiving: (result: Out) => boolean,
  ): AsyncGenerator<Out> {
    void this.#read(inputs, start);
    const finished = this.#finished;
    const isOver = (): boolean => this.#active === 0 && (!this.#reading || this.stopped);
    for (;;) {
      await this.until(() => (finished.has(this.#yielded) && !this.stopped) || isOver());
      if (!finished.has(this.#yielded)) break;
      if (this.stopped && !this.#anyFrom(worthGiving)) break;
      const result = finished.get(this.#yielded)!;
      finished.delete(this.#yielded++);
      this.#wake();
      yield result;
    }
    if (this.#stop) throw this.#stop.error;
  }

  /** Waits for the work that is under way. */
  drain(): Promise<void> {
    return this.until(() => this.#active === 0);
  }

  #anyFrom(test: (result: Out) => boolean): boolean {
    for (let index = this.#yielded; this.#finished.has(index); index++) {
      if (test(this.#finished.get(index)!)) return true;
    }
    return false;
  }

  async #read(inputs: Iterable<In> | AsyncIterable<In>, start: Start<In, Out>): Promise<void> {
    let count = 0;
    try {
      for await (const input of inputs) {
        const index = count++;
        await this.until(() => index - this.#yielded < this.window || this.stopped);
        const started = this.stopped ? undefined : await start(input, index);
        if (!started) break;
        this.#active++;
        void Promise.resolve(started.result)
          .then(
            (result) => this.#finished.set(index, result),
            (error: unknown) => this.stop(error),
          )
          .then(() => {
            this.#active--;
            this.#wake();
          });
      }
    } catch (error) {
      this.stop(error);
    }
    this.#reading = false;
    this.#wake();
  }

  #wake(): void {
    for (const wake of this.#sleepers.splice(0)) wake();
  }
}
