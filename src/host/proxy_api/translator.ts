// Turns the frames of the Proxy API's two event sockets into the signals that a `Host` emits.
import type { Clock } from "../../runtime/clock.ts";
import { commandListsChangedBy } from "../command_lists.ts";
import { currentEvent } from "../events.ts";
import type { HostSignal } from "../host.ts";
import { IdleDetector } from "../idle_detector.ts";
import { ChunkAssembler } from "../reply_chunks.ts";
import type { SessionEvent } from "../schemas.ts";
import type { Frame } from "./frames.ts";

export class Translator {
  readonly #emit: (signal: HostSignal) => void;
  readonly #clock: Clock;
  readonly #chunks: ChunkAssembler;
  readonly #idleDetector: IdleDetector;
  readonly #archived = new Set<string>();
  /** By `rpcId`: the fields that an answer has to repeat. */
  readonly #asks = new Map<string, { sessionId: string; approvalId?: string }>();

  constructor(emit: (signal: HostSignal) => void, clock: Clock) {
    this.#emit = emit;
    this.#clock = clock;
    this.#chunks = new ChunkAssembler(emit);
    this.#idleDetector = new IdleDetector(clock, (sessionId, missingEnd) => {
      if (missingEnd) this.#chunks.accept(sessionId, missingEnd);
      emit({ type: "status", sessionId, running: false });
    });
  }

  /** `logs` holds the newest events of each running session. */
  begin(baseline: Extract<HostSignal, { type: "baseline" }>, logs: Map<string, SessionEvent[]>): void {
    for (const id of baseline.archivedSessionIds) this.#archived.add(id);
    this.#emit(baseline);
    for (const [sessionId, log] of logs) {
      this.#chunks.join(sessionId, log);
      this.#idleDetector.join(sessionId, log);
    }
  }

  accept({ rpcId: eventId, payload: frame }: Frame): void {
    switch (frame.type) {
      case "session/event":
        this.#idleDetector.event(frame.sessionId, frame.event);
        return this.#chunks.accept(frame.sessionId, currentEvent(frame.event));
      case "session/projection": {
        const projections = { asOfSeq: frame.seq, values: { [frame.key]: frame.value } };
        this.#emit({ type: "projection", sessionId: frame.sessionId, projections });
        return commandListsChangedBy(frame.key, frame.sessionId).forEach(this.#emit);
      }
      case "session/queue":
        return this.#emit({ type: "queue", sessionId: frame.sessionId, items: frame.items });
      case "session/jobs":
        return this.#emit({ ...frame, type: "jobs" });
      case "host/remote-event":
        return commandListsChangedBy(frame.event, frame.args[0]).forEach(this.#emit);
      case "approval/requested": {
        const { sessionId, approvalId, toolName, callId, reason } = frame;
        this.#asks.set(eventId, { sessionId, approvalId });
        return this.#emit({
          type: "ask",
          ask: { event: "approval/request", eventId, sessionId, toolName, callId, reason },
        });
      }
      case "question/requested": {
        const { sessionId, questions } = frame;
        this.#asks.set(eventId, { sessionId });
        return this.#emit({ type: "ask", ask: { event: "user-questions/request", eventId, sessionId, questions } });
      }
      case "approval/resolved":
        for (const [id, { approvalId }] of this.#asks) if (approvalId === frame.approvalId) this.#settle(id);
        return;
      case "question/resolved":
        return this.#settle(frame.questionRpcId);
      case "host/session-added":
        return this.#emit({ type: "added", session: { ...frame, updatedAt: this.#clock.now(), running: false } });
      case "host/session-removed":
        return this.#emit({ type: "removed", sessionId: frame.sessionId });
      case "host/session-status":
        return this.#idleDetector.status(frame.sessionId, frame.running);
      case "host/agent-error":
        return this.#idleDetector.failure(frame.sessionId, frame.message);
      case "host/workspace-changed":
        return this.#emit({ type: "workspace-upsert", workspace: frame.workspace });
      case "host/workspace-removed":
        return this.#emit({ type: "workspace-remove", workspaceId: frame.workspaceId });
      case "host/archived-sessions-changed":
        return this.archive(frame.archivedSessionIds);
    }
  }

  /**
   * This API cannot restore a session, so the archive only grows. Merging DSH's lists is therefore right in whichever
   * order they arrive.
   */
  archive(sessionIds: string[]): void {
    for (const id of sessionIds) this.#archived.add(id);
    this.#emit({ type: "archived", archivedSessionIds: [...this.#archived] });
  }

  addressOf(eventId: string): object | undefined {
    return this.#asks.get(eventId);
  }

  stop(): void {
    this.#idleDetector.cancelAll();
  }

  #settle(eventId: string): void {
    this.#asks.delete(eventId);
    this.#emit({ type: "settled", eventId });
  }
}
