import { queueIn } from "../host/queues.ts";
import type { InboxItem, SessionEvent } from "../host/schemas.ts";
import { SEND_ID } from "../protocol/constants.ts";
import type { QueueItem } from "../protocol/objects.ts";
import { type Cancel, type Clock, SECOND } from "../runtime/clock.ts";
import type { Change } from "./changes.ts";
import { promptIn } from "./log_events.ts";
import { firstPage } from "./truncate.ts";

const MAX_TEXT_CODE_POINTS = 4096;
/** Steering takes an item out of one list and then puts it in the other. */
const GATHER_MS = 100;
/** Every prompt passes through the queue. One for an idle session is taken at once, and is not worth a frame. */
const PASSING_MS = SECOND;

interface QueuesOptions {
  clock: Clock;
  isRunning(sessionId: string): boolean;
  isFork(sessionId: string): boolean;
  emit(change: Change): void;
}

/** The prompts that wait in each session. */
export class Queues {
  readonly #options: QueuesOptions;
  /** As last reported, for the sessions of which it is known. */
  readonly #queues = new Map<string, QueueItem[]>();
  readonly #pending = new Map<string, Cancel>();

  constructor(options: QueuesOptions) {
    this.#options = options;
  }

  /** A DSH that was killed keeps its queues, but tells of none until it changes. Until then `queueLog` has to. */
  of(sessionId: string, queueLog: SessionEvent[]): QueueItem[] {
    const isFork = this.#options.isFork(sessionId);
    return this.#queues.getOrInsertComputed(sessionId, () => itemsOf(queueIn(queueLog, { isFork })));
  }

  set(sessionId: string, inbox: InboxItem[]): void {
    const { clock, isRunning } = this.#options;
    const [items, before] = [itemsOf(inbox), this.#queues.getOrInsert(sessionId, [])];
    const mayPass = !isRunning(sessionId) && items.length > before.length;
    this.#pending.get(sessionId)?.();
    this.#pending.set(sessionId, clock.after(mayPass ? PASSING_MS : GATHER_MS, () => this.#report(sessionId, items)));
  }

  clear(): void {
    for (const cancel of this.#pending.values()) cancel();
    this.#pending.clear();
    this.#queues.clear();
  }

  #report(sessionId: string, items: QueueItem[]): void {
    this.#pending.delete(sessionId);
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
