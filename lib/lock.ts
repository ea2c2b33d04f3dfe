/** Lets callers take turns, in the order in which they asked. */
export class Lock {
  #free = Promise.resolve();

  /** Resolves, once all earlier holders have released the lock, to the function that releases it. */
  acquire(): Promise<() => void> {
    const earlier = this.#free;
    let release!: () => void;
    this.#free = new Promise((resolve) => (release = resolve));
    return earlier.then(() => release);
  }

  async hold<T>(work: () => T | Promise<T>): Promise<T> {
    const release = await this.acquire();
    try {
      return await work();
    } finally {
      release();
    }
  }
}
