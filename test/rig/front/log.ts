// A copy of one session's log, as 0.1.2 keeps it: the host's own events under their own seqs.
import { isDeepStrictEqual } from "node:util";
import { Topic } from "./topic.ts";

/**
 * A newer DSH logs each model selection, and 0.1.0 does not. So the front has it log a command that fails and changes
 * nothing, with the selection as its argument. That gives the selection a seq, and keeps it over restarts.
 */
const MARK = "model-selection=";
export function selectionCommand(selected) {
  return `/permission ${MARK}${JSON.stringify(selected)}`;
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
    if (args?.includes(MARK)) this.#marks.set(commandId, JSON.parse(args.split(MARK)[1]));
    if (this.#marks.has(commandId)) event = { ...event, type: "model/selection", data: this.#marks.get(commandId) };
    this.#select(event);
    this.convert(event);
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
