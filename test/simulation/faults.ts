import { HostError } from "../../src/host/errors.ts";

/** What can become of a call to DSH, or of a write to the journal. */
export const FAULTS = ["refused", "lost", "reply lost", "held", "reply held"];

/** Faults that wait for the next call of a kind, and the calls that are being held. */
export class Faults {
  #planned = new Map();
  #held = [];

  get isHolding() {
    return this.#held.length > 0;
  }

  holds(kind) {
    return this.#held.some((call) => call.kind === kind);
  }

  plan(kind, fault) {
    if (fault) this.#planned.set(kind, fault);
  }

  async run(kind, work) {
    const fault = this.#planned.get(kind);
    this.#planned.delete(kind);
    if (fault === "refused") throw new HostError("unreachable", "Refused");
    if (fault === "lost") throw lost();
    if (fault === "held") await this.#hold(kind);
    const result = await work();
    if (fault === "reply lost") throw lost();
    if (fault === "reply held") await this.#hold(kind);
    return result;
  }

  release(index) {
    this.#held.splice(index % this.#held.length, 1)[0]?.resolve();
  }

  /** Fails the held calls of these kinds, as the end of their connection does. */
  abandon(...kinds) {
    for (const call of this.#held) if (kinds.includes(call.kind)) call.reject(lost());
    this.#held = this.#held.filter(({ kind }) => !kinds.includes(kind));
  }

  heal() {
    this.#planned.clear();
    for (const { resolve } of this.#held.splice(0)) resolve();
  }

  #hold(kind) {
    return new Promise((resolve, reject) => this.#held.push({ kind, resolve, reject }));
  }
}

const lost = () => new HostError("uncertain", "No answer");
