// The Remote API has no stream that carries the events of all sessions. So the bridge keeps a `session/follow` stream
// (a "follow") for each session that is running or open on a phone, and turns its items into signals.
import { type Cancel, type Clock, SECOND } from "../../runtime/clock.ts";
import type { AssistantStreamFrame, HostSignal } from "../host.ts";
import { IdleDetector } from "../idle_detector.ts";
import { ChunkAssembler } from "../reply_chunks.ts";
import { expect } from "../rpc.ts";
import type { SessionEvent } from "../schemas.ts";
import { FollowItem, Snapshot } from "./frames.ts";
import { chunksOf, LogReader } from "./log.ts";
import type { Mux } from "./mux.ts";

/** Enough to reach back over a prompt and its injected context, to the start of a turn that has only just begun. */
const CATCH_UP_MESSAGES = 8;
const RETRY_MS = SECOND;

interface Follow {
  cancel: Cancel;
  /** Unset until the snapshot has come. */
  log?: LogReader;
  /** A turn has begun, and its end has not been seen. */
  inTurn: boolean;
  /** The same for a compaction, during which DSH does not call the session running. */
  inCompaction?: boolean;
}

interface FollowsOptions {
  mux: Mux;
  clock: Clock;
  /** What DSH logged before this time is covered by the baseline, and is not signalled. */
  since: number;
  /** A subagent is followed through its parent. Undefined while its mode, which is part of that address, is unknown. */
  addressOf(sessionId: string): object | undefined;
  emit(signal: HostSignal): void;
  close(cause: string): void;
}

export class Follows {
  readonly #options: FollowsOptions;
  readonly #chunks: ChunkAssembler;
  readonly #idleDetector: IdleDetector;
  readonly #follows = new Map<string, Follow>();
  readonly #running = new Set<string>();
  /** By session: the newest seq that has been signalled or passed over. */
  readonly #seen = new Map<string, number>();
  #open: ReadonlySet<string> = new Set();

  constructor(options: FollowsOptions) {
    this.#options = options;
    this.#chunks = new ChunkAssembler(options.emit);
    this.#idleDetector = new IdleDetector(options.clock, (sessionId, missingEnd) => {
      if (missingEnd) this.#deliver(sessionId, missingEnd);
      options.emit({ type: "status", sessionId, running: false });
      this.#running.delete(sessionId);
      this.#reconcile(sessionId);
    });
  }

  setOpen(sessionIds: ReadonlySet<string>): void {
    const changed = sessionIds.symmetricDifference(this.#open);
    this.#open = sessionIds;
    for (const sessionId of changed) this.#reconcile(sessionId);
  }

  status(sessionId: string, running: boolean): void {
    this.#idleDetector.status(sessionId, running);
    if (!running) return;
    this.#running.add(sessionId);
    // A follow that has its snapshot delivers `turn/start`, which tells the status in order with the other events.
    if (this.#follows.get(sessionId)?.log) return;
    this.#options.emit({ type: "status", sessionId, running });
    this.#reconcile(sessionId);
    const follow = this.#follows.get(sessionId);
    if (follow) follow.inTurn = true;
  }

  /** Call it when a subagent's address has become known. */
  retry(sessionId: string): void {
    if (this.#running.has(sessionId) && !this.#follows.has(sessionId)) this.#start(sessionId, true);
    else this.#reconcile(sessionId);
  }

  failure(sessionId: string, message: string): void {
    this.#idleDetector.failure(sessionId, message);
  }

  stop(): void {
    this.#idleDetector.cancelAll();
    for (const { cancel } of this.#follows.values()) cancel();
  }

  #reconcile(sessionId: string): void {
    const follow = this.#follows.get(sessionId);
    const isWanted = this.#open.has(sessionId) || this.#running.has(sessionId) || follow?.inTurn ||
      follow?.inCompaction;
    if (isWanted && !follow) this.#start(sessionId);
    if (isWanted || !follow) return;
    follow.cancel();
    this.#follows.delete(sessionId);
  }

  #start(sessionId: string, inTurn = false): void {
    const address = this.#options.addressOf(sessionId);
    if (!address) return;
    const request = { address, maxMessages: CATCH_UP_MESSAGES, assistantStream: true };
    const cancel = this.#options.mux.open("session/follow", { request }, {
      item: (value) => {
        if (follow.log) this.#accept(sessionId, follow.log, value);
        else this.#catchUp(sessionId, follow, expect(Snapshot, value, "session/follow"));
      },
      end: (error) => {
        // A follow that breaks after its snapshot has lost events, so the whole connection is made anew. A follow that
        // fails before its snapshot can still catch up, and is retried while the session runs.
        if (follow.log) return this.#options.close(error.message);
        if (!this.#running.has(sessionId) || error.kind === "unsupported") return void this.#follows.delete(sessionId);
        follow.cancel = this.#options.clock.after(RETRY_MS, () => this.#start(sessionId, true));
      },
    });
    const follow: Follow = { cancel, inTurn };
    this.#follows.set(sessionId, follow);
  }

  /**
   * A turn begins before the bridge hears of it and follows the session, so the turn's first events are in the
   * snapshot. This signals those events, and the reply that is streaming.
   */
  #catchUp(sessionId: string, follow: Follow, snapshot: Snapshot): void {
    const { emit, since } = this.#options;
    const log = follow.log = new LogReader();
    const events = log.readAll(snapshot);
    const seen = this.#seen.get(sessionId) ?? -1;
    // A fork begins with its parent's turns, which are older than it is.
    const from = Math.max(since, snapshot.header?.createdAt ?? 0);
    const firstNew = follow.inTurn ? events.findIndex(({ seq, time }) => seq > seen && time >= from) : -1;
    const newEvents = firstNew < 0 ? [] : events.splice(firstNew);
    const turn = events.slice(Math.max(0, events.findLastIndex(({ type }) => type === "turn/start")));

    if (snapshot.projections) emit({ type: "projection", sessionId, projections: snapshot.projections });
    follow.inTurn &&= turn.length > 0 && !turn.some(({ type }) => type === "turn/end");
    this.#chunks.join(sessionId, turn);
    if (follow.inTurn) this.#idleDetector.join(sessionId, turn);
    for (const event of newEvents) this.#event(sessionId, event);
    this.#seen.set(sessionId, snapshot.cursor);

    const attempt = snapshot.assistantStream?.activeAttempt;
    const start = { type: "start", startedAfterSeq: log.anchor ?? snapshot.cursor } as const;
    for (const frame of attempt ? [start, ...chunksOf(attempt.stream)] : []) this.#stream(sessionId, frame);
    this.#reconcile(sessionId);
  }

  #accept(sessionId: string, log: LogReader, value: unknown): void {
    const item = FollowItem.safeParse(value).data;
    if (item?.type === "event") {
      this.#event(sessionId, log.read(item.event));
      if (item.event.type === "turn/end" || item.event.type === "compaction/end") this.#reconcile(sessionId);
    } else if (item) {
      const { frame } = item;
      this.#stream(sessionId, frame.type === "start" ? { ...frame, startedAfterSeq: log.anchor ?? -1 } : frame);
    }
  }

  #event(sessionId: string, event: SessionEvent): void {
    this.#seen.set(sessionId, event.seq);
    this.#idleDetector.event(sessionId, event);
    this.#deliver(sessionId, event);
  }

  #deliver(sessionId: string, event: SessionEvent): void {
    const follow = this.#follows.get(sessionId);
    if (follow && (event.type === "turn/start" || event.type === "turn/end")) {
      follow.inTurn = event.type === "turn/start";
    }
    if (follow && (event.type === "compaction/start" || event.type === "compaction/end")) {
      follow.inCompaction = event.type === "compaction/start";
    }
    this.#chunks.accept(sessionId, event);
  }

  #stream(sessionId: string, frame: AssistantStreamFrame): void {
    this.#options.emit({ type: "assistant-stream", sessionId, frame });
  }
}
