// The Remote API's `$events` stream, as the front serves it: events that every client gets, and the approvals and
// questions that wait for a client's answer.
import { Malformed, Refusal } from "./errors.ts";
import { EVENT_RESULT } from "./requests.ts";
import { Topic } from "./topic.ts";

const DISMISSAL = { ok: false, error: { code: "cancelled", message: "No client answered", details: {} } };

export class Events {
  #clients = new Topic();
  /** By event id: the waterfall frame, the host's request, and the clients that can still answer it. */
  #pending = new Map();

  constructor(upstream, violation) {
    this.upstream = upstream;
    this.violation = violation;
  }

  open(stream, home) {
    const client = { ...stream, id: crypto.randomUUID() };
    this.#clients.join(client);
    client.push({ type: "ready", clientId: client.id, host: { home } });
    for (const { frame, askedOf } of this.#pending.values()) {
      askedOf.join(client);
      client.push(frame);
    }
  }

  emit(event, ...args) {
    this.#clients.publish({ type: "emit", event, args });
  }

  /** The host's `rpcId` serves as the event id, so that it outlives a restart of the front. */
  ask(eventId, { sessionId, approvalId }, event, request) {
    const frame = { type: "waterfall", event, eventId, agentId: sessionId, request };
    const askedOf = new Topic();
    for (const client of this.#clients) askedOf.join(client);
    this.#pending.set(eventId, { frame, sessionId, approvalId, askedOf });
    askedOf.publish(frame);
  }

  /** Ends the request with this event id or approval id. */
  withdraw(id) {
    for (const [eventId, { approvalId, askedOf }] of this.#pending) {
      if (id !== eventId && id !== approvalId) continue;
      this.#pending.delete(eventId);
      askedOf.publish({ type: "cancel", eventId });
    }
  }

  async answer(args) {
    if (!EVENT_RESULT.safeParse(args).success) throw new Malformed("gateway/internal", "The result is invalid");
    const { clientId, eventId, outcome } = args;
    const client = this.#clients.values().find(({ id }) => id === clientId);
    if (!client) throw new Refusal("gateway/internal", "No open event stream has this client id");
    const ask = this.#pending.get(eventId);
    if (!ask?.askedOf.has(client)) return;
    if (outcome.kind === "next") {
      if (ask.askedOf.size > 1) return void ask.askedOf.delete(client);
      this.violation(`$events/result: next from the only client failed the ${ask.frame.event}`);
    }
    // If the host's own web page was quicker, this client is one of the others and gets the cancel too.
    if (await this.#settle(ask, outcome)) ask.askedOf.delete(client);
    this.withdraw(eventId);
  }

  /** Whether this outcome was the first. */
  async #settle({ frame, sessionId, approvalId }, { kind, value }) {
    const respond = (result) => this.upstream.respond(frame.eventId, result);
    const answer = (given) => ({
      ok: true,
      value: approvalId ? { sessionId, approvalId, outcome: given } : { sessionId, answer: given },
    });
    if (kind === "result") {
      const { accepted, reason } = await respond(answer(value));
      if (reason !== "bad-response") return accepted;
      // The gateway would pass this on to the agent unchecked. The host behind will not, so the request fails.
      this.violation(`$events/result: ${JSON.stringify(value)} does not answer the ${frame.event}`);
    }
    return (await respond(approvalId ? answer("rejected") : DISMISSAL)).accepted;
  }
}
