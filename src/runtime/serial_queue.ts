// Runs asynchronous tasks one at a time, in the order given. A task that fails rejects only its own promise, and the
// later tasks still run.

export class SerialQueue {
  #last: Promise<void> = Promise.resolve();

  run<T>(work: () => T | Promise<T>): Promise<T> {
    const done = this.#last.then(work);
    this.#last = done.then(() => {}, () => {});
    return done;
  }

  /** Resolves when every task that has been queued so far has finished. */
  settled(): Promise<void> {
    return this.#last;
  }
}
