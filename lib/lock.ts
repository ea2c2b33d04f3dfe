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

/** A lock for each key, such as a file's path. Work on a key that is free begins at once. */
export class KeyedLock {
  /** The newest work on each key that is in use. */
  readonly #latest = new Map<string, Promise<unknown>>();

  hold<T>(key: string, work: () => Promise<T>): Promise<T> {
    const result = this.#latest.get(key)?.then(work, work) ?? work();
    const forget = (): unknown => this.#latest.get(key) === result && this.#latest.delete(key);
    this.#latest.set(key, result);
    result.then(forget, forget);
    return result;
  }
}
