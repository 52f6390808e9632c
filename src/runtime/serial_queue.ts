/** Runs work one piece at a time, in the order given. A failure goes to its own caller, and stops nothing. */
export class SerialQueue {
  #last: Promise<void> = Promise.resolve();

  run<T>(work: () => T | Promise<T>): Promise<T> {
    const done = this.#last.then(work);
    this.#last = done.then(() => {}, () => {});
    return done;
  }

  /** Resolves when all that has been given so far is over. */
  settled(): Promise<void> {
    return this.#last;
  }
}
