import type { AssistantStreamFrame } from "../host/host.ts";
import type { LiveEvent, Message, Tool } from "../protocol/objects.ts";
import { isEmptyReply, overwriteOf, type ParsedEvent } from "./log_events.ts";
import { ROW_BYTES, truncateJson } from "./truncate.ts";

interface Draft {
  seq: number;
  text: string;
  thinking: string;
  ts: number;
}

/** One session's turn in progress: turns what DSH does into live events, and remembers what is unfinished. */
export class Turn {
  /** The text of the newest reply. */
  lastReply = "";
  #draft: Draft | undefined;
  /** The calls that have no result yet, by call id. */
  readonly #calls = new Map<string, { tool: Tool; arguments: string }>();
  readonly #subcalls = new Map<string, string>();
  /** By call id: running calls that were read from the log. They may have begun before the bridge watched. */
  readonly #adopted = new Map<string, Message>();

  /** For a row that a phone is shown as running, so that the end of the turn ends it too. */
  adopt(row: Message): void {
    if (row.tool) this.#adopted.set(row.tool.callId, row);
  }

  argumentsOf(callId: string): string | undefined {
    return this.#calls.get(callId)?.arguments ?? this.#subcalls.get(callId);
  }

  stream(frame: AssistantStreamFrame): LiveEvent[] {
    if (frame.type !== "chunk") {
      const withdrawn = this.withdrawDraft();
      if (frame.type === "start") this.#draft = { seq: frame.startedAfterSeq + 1, text: "", thinking: "", ts: 0 };
      return withdrawn;
    }
    const draft = this.#draft;
    const { type, text } = frame.chunk;
    if (!draft || !text) return [];
    const field = type === "text-delta" ? "text" : "thinking";
    // No delta carries more than a row's worth, so keeping more for latecomers is of no use.
    if (draft[field].length <= ROW_BYTES) draft[field] += text;
    draft.ts = frame.time;
    return [delta(draft, field, text)];
  }

  step(step: ParsedEvent, { seq, time: ts }: { seq: number; time: number }): LiveEvent[] {
    switch (step.type) {
      case "turn-start":
        return [{ kind: "turn.start", seq, data: {} }];
      case "message": {
        const { row } = step;
        if (isEmptyReply(row)) return [];
        if (row.seq === this.#draft?.seq) this.#draft = undefined;
        if (row.role === "assistant" && row.text) this.lastReply = row.text;
        return [{ kind: "message.final", seq: row.seq, data: truncateJson(row) }];
      }
      case "call":
        this.#calls.set(step.row.tool.callId, { tool: step.row.tool, arguments: step.arguments });
        return [{ kind: "tool.start", seq, data: truncateJson(step.row) }];
      case "subcall":
        this.#subcalls.set(step.callId, step.arguments);
        return [];
      case "subresult":
        this.#subcalls.delete(step.callId);
        return [];
      case "result": {
        const { callId, ok, summary } = step;
        const edit = overwriteOf((this.#calls.get(callId) ?? this.#adopted.get(callId))?.tool, step);
        this.#calls.delete(callId);
        this.#adopted.delete(callId);
        const news = { ...summary && { summary }, ...edit && { edit } };
        return [{ kind: "tool.end", seq, data: { seq, role: "tool", ok, callId, ...news, ts } }];
      }
      case "retry":
        return [];
      case "turn-end": {
        // A read can be ahead of the signals, and so hold calls of the next turn.
        const adopted = [...this.#adopted].filter(([, row]) => row.seq < seq).map(([callId]) => callId);
        const unfinished = [...new Set([...adopted, ...this.#calls.keys()])].flatMap((callId) =>
          this.step({ type: "result", callId, ok: false, summary: "" }, { seq, time: ts })
        );
        const { ok, error } = step;
        const data = {
          ok,
          ...error ? { text: truncateJson(error).text } : !ok && { reason: "interrupted" as const },
          ts,
        };
        return [...this.withdrawDraft(), ...unfinished, { kind: "turn.end", seq, data }];
      }
    }
  }

  /** The reply so far, for a phone that opens the session in the middle of it. */
  replySoFar(): LiveEvent[] {
    const draft = this.#shownDraft();
    if (!draft) return [];
    const { seq, ts } = draft;
    return [
      // Empties any part of this reply that the app still shows from an earlier connection.
      { kind: "message.start", seq, data: { seq, role: "assistant", text: "", streaming: true, ts } },
      ...(["thinking", "text"] as const).filter((field) => draft[field]).map((field) =>
        delta(draft, field, draft[field])
      ),
    ];
  }

  /** Takes back a reply that will get no final message. The apps drop streaming rows on an empty final. */
  withdrawDraft(): LiveEvent[] {
    const draft = this.#shownDraft();
    this.#draft = undefined;
    if (!draft) return [];
    const { seq, ts } = draft;
    return [{ kind: "message.final", seq, data: { seq, role: "assistant", text: "", streaming: false, ts } }];
  }

  #shownDraft(): Draft | undefined {
    return this.#draft?.text || this.#draft?.thinking ? this.#draft : undefined;
  }
}

function delta({ seq, ts }: Draft, field: "text" | "thinking", text: string): LiveEvent {
  // JSON takes at most six bytes for a UTF-16 unit, so an ordinary token need not be measured.
  const data = text.length < ROW_BYTES / 8 ? { text, ts } : truncateJson({ text, ts });
  return { kind: field === "text" ? "message.delta" : "thinking.delta", seq, data };
}
