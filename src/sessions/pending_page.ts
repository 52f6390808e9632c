import type { Message } from "../protocol/objects.ts";
import type { HistoryPage } from "./history.ts";
import { type CallEnd, endedBy, type ParsedEvent } from "./log_events.ts";

type End = { step: CallEnd; seq: number };

/**
 * A stretch of a log from when it is asked for until it is sent. A phone ignores the end of a call whose row it does not
 * hold yet, so the calls that end meanwhile are ended here.
 */
export class PendingPage {
  readonly sessionId: string;
  /** Those that came while DSH was reading. */
  readonly #ends: End[] = [];
  #stretch: HistoryPage | undefined;

  constructor(sessionId: string) {
    this.sessionId = sessionId;
  }

  get rows(): Message[] {
    return this.#stretch?.messages ?? [];
  }

  /** Takes what DSH has read, and returns it as it is by now. */
  complete(stretch: HistoryPage): HistoryPage {
    return this.#stretch = this.#ends.splice(0).reduce(withEnd, stretch);
  }

  accept(step: ParsedEvent, seq: number): void {
    if (step.type !== "result" && step.type !== "turn-end") return;
    if (this.#stretch) this.#stretch = withEnd(this.#stretch, { step, seq });
    else this.#ends.push({ step, seq });
  }
}

/** A copy, since tails are shared. */
function withEnd(stretch: HistoryPage, { step, seq }: End): HistoryPage {
  const changedAt = new Map(stretch.changedAt);
  const messages = stretch.messages.map((row): Message => {
    const { tool } = row;
    if (tool?.state !== "running" || row.seq > seq || (step.type === "result" && step.callId !== tool.callId)) {
      return row;
    }
    changedAt.set(row.seq, seq);
    return { ...row, tool: endedBy(step, tool) };
  });
  return { ...stretch, messages, changedAt };
}
