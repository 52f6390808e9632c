// The front's copy of one session's log, as DSH 0.1.2 keeps it: the events of the real DSH 0.1.0, under their own seqs.
import { isDeepStrictEqual } from "node:util";
import { Topic } from "./topic.ts";

/**
 * A newer DSH logs events that 0.1.0 cannot, such as each model selection. So the front has it log a command that fails
 * and changes nothing, with the event as its argument. That gives the event a seq, and keeps it over restarts.
 */
const MARK = " front-event=";
export function logEvent(upstream, agentId, type, data) {
  const line = `/permission${MARK}${JSON.stringify({ type, data })}`;
  return upstream.call("commands/execute", { args: { agentId, line, images: [] } });
}

export class Log {
  events = [];
  followers = new Topic();
  /** For each event of the host, the newest seq here once it was added. */
  seqs = [];
  modelSelection = { lastUsed: null, next: null };
  /** The host's seqs at which `modelSelection` changed, with the new value. */
  selectionChanges = new Map();
  #marks = new Map();

  constructor(sessionId) {
    this.sessionId = sessionId;
  }

  get cursor() {
    return this.events.length - 1;
  }

  /** Takes the host's next event. One that it has already, or that would leave a gap, is ignored. */
  add(event) {
    if (event.seq !== this.seqs.length) return;
    const { commandId, args } = event.type.startsWith("command/") ? event.data : {};
    if (args?.startsWith(MARK)) this.#marks.set(commandId, JSON.parse(args.slice(MARK.length)));
    const mark = this.#marks.get(commandId);
    // A command logs two events, and the second is dropped as an echo. A model selection keeps both: logging it twice
    // is harmless, and in 0.1.2 mode no event may be dropped, since the seqs have to stay the host's.
    const isEcho = mark && mark.type !== "model/selection" && event.type === "command/done";
    event = { ...event, ...mark };
    this.#select(event);
    if (!isEcho) this.convert(event);
    this.seqs.push(this.cursor);
  }

  convert(event) {
    this.append(event);
  }

  append(event) {
    event = { ...event, seq: this.events.length };
    this.events.push(event);
    this.followers.publish({ type: "event", event });
  }

  #select({ type, seq, data }) {
    let { lastUsed, next } = this.modelSelection;
    if (type === "model/selection") next = data;
    else if (type === "request/header") {
      const { provider, model, reasoningEffort } = data.header.config;
      const used = { provider, model, ...reasoningEffort && { reasoningEffort } };
      if (isDeepStrictEqual(next, lastUsed)) next = used;
      lastUsed = used;
    } else return;
    if (isDeepStrictEqual({ lastUsed, next }, this.modelSelection)) return;
    this.selectionChanges.set(seq, this.modelSelection = { lastUsed, next });
  }
}
