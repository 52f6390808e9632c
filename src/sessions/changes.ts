// What `Sessions` reports to its subscribers: the phones' event hub, offline push and the relay connector.
import type { Card, LiveEvent, Notice, Queue, SessionSummary } from "../protocol/objects.ts";
import type { StreamDelta } from "../protocol/streams.ts";

/** What a turn shows: a change to the transcript's rows, or to the reply that is streaming. */
export type TurnEvent = LiveEvent | StreamDelta;

/** A notice comes straight after the change that it is about. */
export type Change =
  | { type: "list"; upserted: SessionSummary[]; removedIds: string[] }
  /** All the archived sessions that run or wait for an answer. */
  | { type: "archived-active"; sessions: SessionSummary[] }
  | { type: "event"; sessionId: string; event: TurnEvent }
  | { type: "queue" } & Queue
  /** The event at `sourceSeq` has announced deliverables or the changes of a turn. */
  | { type: "resources"; sessionId: string; sourceSeq: number }
  /** The list of skills or of commands has changed, for one session or for all. */
  | { type: "command-list"; list: "skills" | "commands"; sessionId?: string | undefined }
  /** A scheduled task was made, changed, run or deleted. */
  | { type: "schedules" }
  | { type: "ask"; card: Card }
  | { type: "settled"; requestId: string }
  | { type: "notice"; notice: Notice }
  /** While the link to DSH is down, changes go unseen. */
  | { type: "link"; up: boolean };
