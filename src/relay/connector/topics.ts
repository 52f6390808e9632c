// Turns DSH's signals into protocol v1's events `session.event`, `session.status` and `session.activity`. An event is
// sent to the relay once if any subscription wants it, and the relay copies it to the phones.
import * as z from "zod";
import { flatEvent } from "../../host/events.ts";
import type { HostSignal } from "../../host/host.ts";
import type { SessionEvent } from "../../host/schemas.ts";
import { type Fields, type Filter, passesFilter, type Topic } from "../wire.ts";

const MAX_SUBSCRIPTIONS = 16_384;

const FromPerson = z.object({ source: z.object({ kind: z.literal("user") }) });

export class Topics {
  readonly #send: (topic: Topic, payload: Fields) => void;
  readonly #isAllowed: (sessionId: string) => boolean;
  readonly #subscriptions = new Map<string, { topics: string[]; filter: Filter }>();
  /**
   * Whether each session was last known to be running. A turn's events and DSH's status signal both report the same
   * change, which must be sent only once.
   */
  readonly #statuses = new Map<string, boolean>();

  constructor(send: (topic: Topic, payload: Fields) => void, isAllowed: (sessionId: string) => boolean) {
    this.#send = send;
    this.#isAllowed = isAllowed;
  }

  subscribe(id: string, topics: string[], filter: Filter): void {
    this.#subscriptions.set(id, { topics, filter });
    if (this.#subscriptions.size > MAX_SUBSCRIPTIONS) throw new Error("The relay holds too many subscriptions");
  }

  unsubscribe(id: string): void {
    this.#subscriptions.delete(id);
  }

  accept(signal: HostSignal): void {
    switch (signal.type) {
      case "event":
        return this.#event(signal.sessionId, signal.event);
      case "status":
        return this.#status(signal.sessionId, signal.running);
      case "baseline":
        for (const { sessionId, running } of signal.sessions) {
          if (running || this.#statuses.has(sessionId)) this.#status(sessionId, running);
        }
        return;
      case "added": {
        const { sessionId, running, updatedAt } = signal.session;
        return this.#publish("session.activity", sessionId, () => ({ kind: "added", running, updatedAt }));
      }
      case "removed":
        return this.#publish("session.activity", signal.sessionId, () => ({ kind: "removed" }));
    }
  }

  #event(sessionId: string, { type, time, data, wire }: SessionEvent): void {
    if (type === "turn/start") this.#status(sessionId, true);
    if (wire) this.#publish("session.event", sessionId, () => flatEvent(wire));
    if (type === "turn/end") this.#status(sessionId, false);
    if (type === "user/message" && FromPerson.safeParse(data).success) {
      this.#publish("session.activity", sessionId, () => ({ kind: "activity", updatedAt: time }));
    }
  }

  #status(sessionId: string, running: boolean): void {
    if (this.#statuses.get(sessionId) === running) return;
    this.#statuses.set(sessionId, running);
    this.#publish("session.status", sessionId, () => ({ status: running ? "running" : "idle" }));
  }

  #publish(topic: Topic, sessionId: string, fields: () => object): void {
    const wanted = this.#subscriptions.values().some(({ topics, filter }) =>
      topics.includes(topic) && passesFilter(filter, sessionId)
    );
    if (wanted && this.#isAllowed(sessionId)) this.#send(topic, { sessionId, ...fields() });
  }
}
