// Times each token of a reply, from the model's write until a reader has it.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { eventually, Inbox } from "../testkit/inbox.ts";
import { median, percentile } from "./figures.ts";
import { column } from "./rounds.ts";

/** DSH is busy with the title and the log when a turn begins. */
const FIRST_TOKEN_MS = 300;

/** A reply whose tokens are their own numbers, so that each is timed even if several arrive as one. */
export class StampedStream {
  #count;
  #perSecond;
  #sentAt = [];
  #arrivals = [];
  #ends = new Inbox();

  constructor({ count = Infinity, perSecond }) {
    this.#count = count;
    this.#perSecond = perSecond;
  }

  /** Returns the figures of what `receive` was given. With `work`, the reply lasts for as long as that does. */
  async play(dsh, sessionId, work) {
    await dsh.prompt(sessionId, "Count", [{ tokens: this.#tokens() }]);
    if (work) {
      await eventually(() => this.#arrivals.length > 0).then(work).finally(() => this.#count = this.#sentAt.length + 1);
    }
    await this.#ends.take(() => true, "the last token");
    return this.figuresOf(this.#arrivals);
  }

  receive(text) {
    if (this.#arrivals.push(...this.arrivalsIn(text)) === this.#count) this.#ends.put(true);
  }

  /** The tokens in a text that has just arrived, each with its delay. */
  arrivalsIn(text) {
    const now = performance.now();
    return text?.match(/\d+/g)?.map((digits) => ({ number: Number(digits), ms: now - this.#sentAt[digits] })) ?? [];
  }

  /** Fails unless every token arrived, once and in order. */
  figuresOf(arrivals) {
    assert.deepEqual(column(arrivals, "number"), [...this.#sentAt.keys()]);
    const delays = column(arrivals, "ms");
    const mean = delays.reduce((sum, delay) => sum + delay) / delays.length;
    return { mean, p50: median(delays), p99: percentile(delays, 0.99), max: Math.max(...delays) };
  }

  async *#tokens() {
    const began = performance.now() + FIRST_TOKEN_MS;
    for (let number = 0;; number++) {
      await sleep(Math.max(0, began + number * 1000 / this.#perSecond - performance.now()));
      // The end of the reply keeps the same distance, so that DSH's work on it does not hold up the last token.
      if (number === this.#count) return;
      this.#sentAt.push(performance.now());
      yield ` ${number}`;
    }
  }
}
