/** Carries values from a run to one reader, which may be slower than the run. */
export class Channel<T> {
  #queue: T[] = [];
  #wake: (() => void) | undefined;
  #end: { failed: boolean; error?: unknown } | undefined;

  /** `pull` adds what has become available by the time that the reader wants more. */
  constructor(private readonly pull?: () => void) {}

  push(value: T): void {
    this.#queue.push(value);
    this.wake();
  }

  wake(): void {
    this.#wake?.();
    this.#wake = undefined;
  }

  /** Ends once `outcome` has settled and `finish` has added the last values. */
  endWith<V>(outcome: Promise<V>, finish?: (value: V) => void): void {
    void outcome
      .then(finish)
      .then(
        () => (this.#end ??= { failed: false }),
        (error: unknown) => (this.#end ??= { failed: true, error }),
      )
      .then(() => this.wake());
  }

  /** `leave` is called if the reader stops before the end, even while it is waiting for a value. */
  read(leave: () => void): AsyncGenerator<T, void, undefined> {
    const values = this.#values();
    const close = values.return.bind(values);
    values.return = (value) => {
      if (!this.#end) leave();
      this.#end ??= { failed: false };
      this.wake();
      return close(value);
    };
    return values;
  }

  async *#values(): AsyncGenerator<T, void, undefined> {
    for (;;) {
      if (!this.#end) this.pull?.();
      if (this.#queue.length > 0) {
        const batch = this.#queue;
        this.#queue = [];
        for (const value of batch) yield value;
      } else if (this.#end?.failed) throw this.#end.error;
      else if (this.#end) return;
      else await new Promise<void>((resolve) => (this.#wake = resolve));
    }
  }
}
