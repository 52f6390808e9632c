// Tracks the prompts that wait in each session's queue, and reports a queue when it has changed.
import { queueIn } from "../host/queues.ts";
import type { InboxItem, SessionEvent } from "../host/schemas.ts";
import { SEND_ID } from "../protocol/constants.ts";
import type { QueueItem } from "../protocol/objects.ts";
import { type Cancel, type Clock, SECOND } from "../runtime/clock.ts";
import type { Change } from "./changes.ts";
import { promptIn } from "./log_events.ts";
import { firstPage } from "./truncate.ts";

const MAX_TEXT_CODE_POINTS = 4096;
/**
 * Steering takes an item out of one of DSH's lists and then puts it in the other. Waiting this long reports both as one
 * change.
 */
const DEBOUNCE_MS = 100;
/**
 * Every prompt passes through the queue, but an idle session takes it out at once. Waiting this long spares phones a
 * frame for such a prompt.
 */
const IDLE_DEBOUNCE_MS = SECOND;

interface QueuesOptions {
  clock: Clock;
  isRunning(sessionId: string): boolean;
  isFork(sessionId: string): boolean;
  emit(change: Change): void;
}

export class Queues {
  readonly #options: QueuesOptions;
  /** By session: its queue as last reported. A session is missing while its queue is not known. */
  readonly #queues = new Map<string, QueueItem[]>();
  readonly #reportTimers = new Map<string, Cancel>();

  constructor(options: QueuesOptions) {
    this.#options = options;
  }

  /**
   * A session's queue. A DSH that was killed keeps its queues, but reports none of them until it changes. Until then
   * the queue is worked out from the log events in `queueLog`.
   */
  of(sessionId: string, queueLog: SessionEvent[]): QueueItem[] {
    const isFork = this.#options.isFork(sessionId);
    return this.#queues.getOrInsertComputed(sessionId, () => itemsOf(queueIn(queueLog, { isFork })));
  }

  set(sessionId: string, inbox: InboxItem[]): void {
    const { clock, isRunning } = this.#options;
    const [items, before] = [itemsOf(inbox), this.#queues.getOrInsert(sessionId, [])];
    const mayStartAtOnce = !isRunning(sessionId) && items.length > before.length;
    this.#reportTimers.get(sessionId)?.();
    this.#reportTimers.set(
      sessionId,
      clock.after(mayStartAtOnce ? IDLE_DEBOUNCE_MS : DEBOUNCE_MS, () => this.#report(sessionId, items)),
    );
  }

  clear(): void {
    for (const cancel of this.#reportTimers.values()) cancel();
    this.#reportTimers.clear();
    this.#queues.clear();
  }

  #report(sessionId: string, items: QueueItem[]): void {
    this.#reportTimers.delete(sessionId);
    if (JSON.stringify(items) === JSON.stringify(this.#queues.get(sessionId))) return;
    this.#queues.set(sessionId, items);
    this.#options.emit({ type: "queue", sessionId, items });
  }
}

function itemsOf(inbox: InboxItem[]): QueueItem[] {
  return firstPage(inbox.flatMap(itemOf));
}

function itemOf({ id: itemId, placement, content, rpcId = "" }: InboxItem): QueueItem[] {
  const { text, attachments } = promptIn(content);
  if (placement === "context" || (!text && attachments.length === 0)) return [];
  const shown = text[Symbol.iterator]().take(MAX_TEXT_CODE_POINTS).toArray().join("");
  const count = (kind: string) => attachments.filter((attachment) => attachment.kind === kind).length;
  return [{
    itemId,
    placement,
    text: shown,
    ...shown !== text && { truncated: true },
    imageCount: count("image"),
    documentCount: count("document"),
    ...SEND_ID.test(rpcId) && { clientSendId: rpcId },
  }];
}
