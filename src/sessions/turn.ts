// One session's turn in progress. `Turn` converts what DSH does into the live events that phones are sent, and
// remembers what is unfinished: the streaming reply, and the tool calls that have no result yet.
import type { AssistantStreamFrame } from "../host/host.ts";
import type { LiveEvent, Message, Tool } from "../protocol/objects.ts";
import { correctionsOf, EventParser, isEmptyReply, type ParsedEvent } from "./log_events.ts";
import { ROW_BYTES, truncateJson } from "./truncate.ts";

interface StreamingReply {
  seq: number;
  text: string;
  thinking: string;
  ts: number;
}

export class Turn {
  /** The text of the newest reply. */
  lastReply = "";
  /** For the events since the last turn's end. */
  readonly parser = new EventParser();
  #streamingReply: StreamingReply | undefined;
  /** The calls that have no result yet, by call id. */
  readonly #calls = new Map<string, { tool: Tool; arguments: string }>();
  readonly #subcalls = new Map<string, string>();
  /** By call id: running calls that were read from the log. They may have begun before the bridge watched. */
  readonly #callsFromLog = new Map<string, Message>();

  /** Tracks a call that a phone was shown as running in a page of the log, so that the end of the turn ends it too. */
  trackRunningCall(row: Message): void {
    if (row.tool) this.#callsFromLog.set(row.tool.callId, row);
  }

  /** The newest call that has no result yet. */
  get runningCall(): Tool | undefined {
    return [...this.#calls.values()].at(-1)?.tool;
  }

  argumentsOf(callId: string): string | undefined {
    return this.#calls.get(callId)?.arguments ?? this.#subcalls.get(callId);
  }

  stream(frame: AssistantStreamFrame): LiveEvent[] {
    if (frame.type !== "chunk") {
      const withdrawn = this.withdrawStreamingReply();
      if (frame.type === "start") {
        this.#streamingReply = { seq: frame.startedAfterSeq + 1, text: "", thinking: "", ts: 0 };
      }
      return withdrawn;
    }
    const reply = this.#streamingReply;
    const { type, text } = frame.chunk;
    if (!reply || !text) return [];
    const field = type === "text-delta" ? "text" : "thinking";
    // The text is kept for phones that open the session in mid-reply. They get it in one delta, which holds at most
    // `ROW_BYTES`, so keeping more is of no use.
    if (reply[field].length <= ROW_BYTES) reply[field] += text;
    reply.ts = frame.time;
    return [delta(reply, field, text)];
  }

  accept(parsed: ParsedEvent, { seq, time: ts }: { seq: number; time: number }): LiveEvent[] {
    switch (parsed.type) {
      case "turn-start":
        return [{ kind: "turn.start", seq, data: {} }];
      case "message": {
        const { row } = parsed;
        if (isEmptyReply(row)) return [];
        if (row.seq === this.#streamingReply?.seq) this.#streamingReply = undefined;
        if (row.role === "assistant" && row.text) this.lastReply = row.text;
        return [{ kind: "message.final", seq: row.seq, data: truncateJson(row) }];
      }
      case "operation":
        // The Android app drops a streaming reply when any other row comes, so the reply is sent again.
        return parsed.hasRow
          ? [{ kind: "message.final", seq, data: truncateJson(parsed.row) }, ...this.replySoFar()]
          : [];
      case "call":
        this.#calls.set(parsed.row.tool.callId, { tool: parsed.row.tool, arguments: parsed.arguments });
        return [{ kind: "tool.start", seq, data: truncateJson(parsed.row) }];
      case "subcall":
        this.#subcalls.set(parsed.callId, parsed.arguments);
        return [];
      case "subresult":
        this.#subcalls.delete(parsed.callId);
        return [];
      case "result": {
        const { callId, ok, summary } = parsed;
        const corrections = correctionsOf((this.#calls.get(callId) ?? this.#callsFromLog.get(callId))?.tool, parsed);
        this.#calls.delete(callId);
        this.#callsFromLog.delete(callId);
        const details = { ...summary && { summary }, ...corrections };
        return [{ kind: "tool.end", seq, data: { seq, role: "tool", ok, callId, ...details, ts } }];
      }
      case "retry":
      case "goal-change":
        return [];
      case "turn-end": {
        // A page that was read from the log can be ahead of the signals, and hold calls of the next turn. Those go on.
        const fromLog = [...this.#callsFromLog].filter(([, row]) => row.seq < seq).map(([callId]) => callId);
        const unfinished = [...new Set([...fromLog, ...this.#calls.keys()])].flatMap((callId) =>
          this.accept({ type: "result", callId, ok: false, summary: "" }, { seq, time: ts })
        );
        const { ok, error } = parsed;
        const data = {
          ok,
          ...error ? { text: truncateJson(error).text } : !ok && { reason: "interrupted" as const },
          ts,
        };
        return [...this.withdrawStreamingReply(), ...unfinished, { kind: "turn.end", seq, data }];
      }
    }
  }

  /** The reply so far, for a phone that opens the session in the middle of it. */
  replySoFar(): LiveEvent[] {
    const reply = this.#visibleReply();
    if (!reply) return [];
    const { seq, ts } = reply;
    return [
      // Empties any part of this reply that the app still shows from an earlier connection.
      { kind: "message.start", seq, data: { seq, role: "assistant", text: "", streaming: true, ts } },
      ...(["thinking", "text"] as const).filter((field) => reply[field]).map((field) =>
        delta(reply, field, reply[field])
      ),
    ];
  }

  /**
   * Takes back a reply that will get no final message. The apps drop a streaming row when its `message.final` is empty.
   */
  withdrawStreamingReply(): LiveEvent[] {
    const reply = this.#visibleReply();
    this.#streamingReply = undefined;
    if (!reply) return [];
    const { seq, ts } = reply;
    return [{ kind: "message.final", seq, data: { seq, role: "assistant", text: "", streaming: false, ts } }];
  }

  #visibleReply(): StreamingReply | undefined {
    return this.#streamingReply?.text || this.#streamingReply?.thinking ? this.#streamingReply : undefined;
  }
}

function delta({ seq, ts }: StreamingReply, field: "text" | "thinking", text: string): LiveEvent {
  // JSON takes at most six bytes for a UTF-16 unit, so an ordinary token need not be measured.
  const data = text.length < ROW_BYTES / 8 ? { text, ts } : truncateJson({ text, ts });
  return { kind: field === "text" ? "message.delta" : "thinking.delta", seq, data };
}
