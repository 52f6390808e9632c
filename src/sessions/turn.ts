// One session's turn in progress. `Turn` converts what DSH does into the live events that phones are sent, and
// remembers what is unfinished: the streaming reply, and the tool calls that have no result yet.
import type { AssistantStreamFrame } from "../host/host.ts";
import type { Message, Tool } from "../protocol/objects.ts";
import type { StreamDelta } from "../protocol/streams.ts";
import type { TurnEvent } from "./changes.ts";
import { correctionsOf, EventParser, isEmptyReply, type ParsedEvent } from "./log_events.ts";
import { ReplyStream } from "./reply_stream.ts";
import { truncateJson } from "./truncate.ts";

export class Turn {
  /** The text of the newest reply. */
  lastReply = "";
  /** For the events since the last turn's end. */
  readonly parser = new EventParser();
  #stream: ReplyStream | undefined;
  #lastAbandoned: StreamDelta[] = [];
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

  stream(frame: AssistantStreamFrame): StreamDelta[] {
    if (frame.type === "chunk") {
      const { type, text } = frame.chunk;
      const kind = type === "text-delta" ? "message.delta" : "thinking.delta";
      return text && this.#stream ? this.#stream.add(kind, text, frame.time) : [];
    }
    const end = this.abandonStream();
    if (frame.type === "start") this.#stream = new ReplyStream(frame.startedAfterSeq + 1);
    return end;
  }

  accept(parsed: ParsedEvent, { seq, time: ts }: { seq: number; time: number }): TurnEvent[] {
    switch (parsed.type) {
      case "turn-start":
        return [{ kind: "turn.start", seq, data: {} }];
      case "message": {
        const { row } = parsed;
        if (isEmptyReply(row)) return [];
        if (row.role === "assistant" && row.text) this.lastReply = row.text;
        const end = row.seq === this.#stream?.rowSeq ? this.#stream.end("committed") : undefined;
        if (end) this.#stream = undefined;
        return [{ kind: "message.final", seq: row.seq, data: truncateJson(row) }, ...end ?? []];
      }
      case "operation":
        return parsed.hasRow ? [{ kind: "message.final", seq, data: truncateJson(parsed.row) }] : [];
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
        const { callId, ok, summary, attachments } = parsed;
        const corrections = correctionsOf((this.#calls.get(callId) ?? this.#callsFromLog.get(callId))?.tool, parsed);
        this.#calls.delete(callId);
        this.#callsFromLog.delete(callId);
        const details = { ...summary && { summary }, ...corrections, ...attachments && { attachments } };
        return [{
          kind: "tool.end",
          seq,
          data: truncateJson({ seq, role: "tool" as const, ok, callId, ...details, ts }),
        }];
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
        return [...this.abandonStream(), ...unfinished, { kind: "turn.end", seq, data }];
      }
    }
  }

  /**
   * For a phone that opens the session in the middle of a turn: the reply that is streaming, so far. Between two
   * attempts it is the end of the last one, since the phone may have lost its link while it showed that.
   */
  replySoFar(): StreamDelta[] {
    return this.#stream?.hasStarted ? this.#stream.soFar() : this.#lastAbandoned;
  }

  /** Ends a stream that will get no final message. */
  abandonStream(): StreamDelta[] {
    const end = this.#stream?.end("abandoned") ?? [];
    this.#stream = undefined;
    if (end.length > 0) this.#lastAbandoned = end;
    return end;
  }
}
