// The journal: a durable record of the prompts, commands and other actions ("sends") that phones have asked for. It
// dispatches each `clientSendId` or `clientRequestId` of a device to DSH at most once, whatever crashes in between, and
// answers a retry with the stored receipt.
import type { ErrorCode } from "../../protocol/constants.ts";
import type { Receipt } from "../../protocol/objects.ts";
import { sha256 } from "../../runtime/bytes.ts";
import { type Clock, DAY, MINUTE, SECOND, within } from "../../runtime/clock.ts";
import type { Log } from "../../runtime/log.ts";
import { messageOf } from "../../runtime/text.ts";
import { HostError } from "../../sessions/errors.ts";
import type { Stored } from "../../store/records.ts";
import type { Store, Write } from "../../store/store.ts";
import { refusalOf } from "../errors.ts";

const WINDOW_MS = 7 * DAY;
const FUTURE_SKEW_MS = 5 * MINUTE;
const MAX_SENDS_PER_DEVICE = 10_000;
/**
 * For all devices together, since the journal has to fit a backup. No device may hold more sends than there is still
 * room for, so the last of the room goes to the devices that hold least.
 */
const MAX_SENDS = 50_000;
/** A commit must stay under KV's 1,000 writes. */
const DELETES_PER_COMMIT = 500;
/**
 * DSH's session ids are shorter than this. A refused prompt can name an id of kilobytes, which is stored as a digest.
 */
const MAX_STORED_ID_LENGTH = 64;
/** The apps give a delivery query three seconds. */
const QUERY_WAIT_MS = 1.5 * SECOND;

interface SendId {
  deviceId: string;
  clientSendId: string;
  sessionId: string;
  /** What the phone's clock showed when it sent the request, if it said. */
  ts?: number | undefined;
}

/** What a retry has to be told of an action's result. */
export type Made = Pick<Stored<"send">, "forkId" | "taskId" | "ref" | "command">;

/** Hands the send to DSH. */
type Dispatch = () => Promise<void | Made>;

interface Parts {
  store: Store;
  clock: Clock;
  log: Log;
}

export class Journal {
  readonly #parts: Parts;
  /** Nearly in order of time. */
  readonly #sends = new Map<string, Stored<"send">>();
  /** For each device that has sends: how many, and the time below which its sends were dropped when it was revoked. */
  readonly #devices = new Map<string, { count: number; floor: number }>();
  readonly #inFlight = new Map<string, Promise<Receipt>>();
  /** The writes that sends wait for before they are dispatched. */
  readonly #firstWrites = new Map<Stored<"send">, Promise<boolean>>();
  /**
   * An id with an earlier time is expired. The floor is above every send that was pruned, so that none of those can run
   * again even if the clock is set back.
   */
  #floor: number;
  /** When this store was restored from a backup, which lacks the sends that came after it. 0 if it never was. */
  readonly #restoredAt: number;
  readonly #startedAt: number;
  #lastUserSeq = 0;

  private constructor(
    parts: Parts,
    sends: Map<string, Stored<"send">>,
    { floor, restoredAt }: { floor: number; restoredAt: number },
  ) {
    this.#parts = parts;
    for (const [key, record] of sends) this.#put(key, record);
    this.#floor = floor;
    this.#restoredAt = restoredAt;
    this.#startedAt = parts.clock.now();
  }

  static async load(parts: Parts): Promise<Journal> {
    const { store, clock } = parts;
    const mark = await store.copyMark();
    let copy = await store.get("copy");
    if (copy?.mark !== mark) {
      await store.commit({ kind: "copy", value: copy = { mark, since: copy ? clock.now() : 0 } });
    }
    const floor = await store.get("sendFloor") ?? 0;
    return new Journal(parts, await store.list("send"), { floor, restoredAt: copy.since });
  }

  /** The `userSeq` of a receipt: a number that only rises. It has nothing to do with the seq of a row. */
  nextUserSeq(): number {
    return this.#lastUserSeq = Math.max(this.#lastUserSeq + 1, this.#parts.clock.now());
  }

  /**
   * Calls `dispatch` once the id is on disk, unless the id was already known. `digest` is a hash of the content, which
   * tells a retry from another use of the same id.
   */
  send(id: SendId, digest: string, dispatch: Dispatch): Receipt | Promise<Receipt> {
    const { clientSendId, sessionId } = id;
    const key = keyOf(id);
    const known = this.#sends.get(key);
    if (known?.digest === digest) return this.#inFlight.get(key) ?? receiptOf(clientSendId, known);
    if (known) return rejected(clientSendId, "E_PROTOCOL", "This id was used for another request");
    if (this.#mayBeForgotten(id)) return { clientSendId, status: "expired" };
    if (timeOf(key) > this.#parts.clock.now() + FUTURE_SKEW_MS) {
      return rejected(
        clientSendId,
        "E_PROTOCOL",
        "The phone's clock is more than five minutes ahead of the computer's",
      );
    }
    if (!this.#makeRoom(id.deviceId)) {
      return rejected(clientSendId, "E_BUSY", "This device has sent as many prompts as it may in seven days");
    }
    const pruning = this.#prune(this.#oldestExpired());
    const storedId = sessionId.length > MAX_STORED_ID_LENGTH ? sha256(sessionId) : sessionId;
    const record: Stored<"send"> = { sessionId: storedId, digest, status: "unknown" };
    this.#put(key, record);
    const receipt = this.#dispatch(id, record, { pruning, dispatch }).finally(() => this.#inFlight.delete(key));
    this.#inFlight.set(key, receipt);
    return receipt;
  }

  /** Undefined if the id is not known. */
  madeBy(id: SendId): Made | undefined {
    return this.#sends.get(keyOf(id));
  }

  async query(id: SendId): Promise<Receipt> {
    const key = keyOf(id);
    const inFlight = this.#inFlight.get(key);
    if (inFlight) await within(this.#parts.clock, QUERY_WAIT_MS, inFlight);
    const record = this.#sends.get(key);
    if (record && isForSession(record, id.sessionId)) return receiptOf(id.clientSendId, record);
    return { clientSendId: id.clientSendId, status: this.#mayBeForgotten(id) ? "expired" : "notFound" };
  }

  /**
   * The sends that have not expired, of the device that has the most, and how many it can have before it is refused.
   * No other device is refused sooner.
   */
  fill(): { deviceId: string | null; used: number; limit: number } {
    const counts = new Map<string, number>();
    let total = 0;
    for (const key of this.#sends.keys()) {
      if (this.#hasExpired(key)) continue;
      counts.set(deviceOf(key), (counts.get(deviceOf(key)) ?? 0) + 1);
      total++;
    }
    const [deviceId, used] = [...counts].sort(([, a], [, b]) => b - a)[0] ?? [null, 0];
    // Each new send raises the device's count and lowers the room that is left, so the two meet halfway.
    const more = Math.min(MAX_SENDS_PER_DEVICE - used, Math.ceil((MAX_SENDS - total - used) / 2));
    return { deviceId, used, limit: used + Math.max(0, more) };
  }

  /** Resolves once the sends that are under way have been recorded. */
  async settled(): Promise<void> {
    await Promise.all(this.#inFlight.values());
  }

  /** Resolves once a session's sends so far have been dispatched. DSH can take minutes more to finish a command. */
  async dispatched(sessionId: string): Promise<void> {
    await Promise.all([...this.#firstWrites].map(([record, write]) => isForSession(record, sessionId) && write));
  }

  /**
   * Drops the sends of every device that is not in `paired`. Such a device can pair again with its key and repeat an
   * id. So its newest send stays, marked `isFloor`, and no id of that device up to that time is dispatched again.
   */
  dropUnpaired(paired: { deviceId: string }[]): void {
    const byDevice = Map.groupBy(this.#sends, ([key]) => deviceOf(key));
    for (const { deviceId } of paired) byDevice.delete(deviceId);
    for (const sends of byDevice.values()) {
      const [newest, record] = sends.reduce((a, b) => timeOf(b[0]) >= timeOf(a[0]) ? b : a);
      const older = sends.map(([key]) => key).filter((key) => key !== newest && !this.#inFlight.has(key));
      for (const keys of batchesOf(older)) {
        this.#put(newest, Object.assign(record, { isFloor: true }));
        this.#save({ kind: "send", id: newest, value: { ...record } }, ...this.#delete(keys));
      }
    }
  }

  async #dispatch(
    id: SendId,
    record: Stored<"send">,
    { pruning, dispatch }: { pruning: Write[]; dispatch: Dispatch },
  ): Promise<Receipt> {
    const save = (...more: Write[]) => this.#save({ kind: "send", id: keyOf(id), value: { ...record } }, ...more);
    const isWritten = await this.#firstWrites.getOrInsert(record, save(...pruning));
    this.#firstWrites.delete(record);
    if (!isWritten) {
      return { ...receiptOf(id.clientSendId, record), message: "The bridge cannot write to the computer's disk" };
    }
    let message;
    try {
      const made = await dispatch();
      Object.assign(record, made, { status: "accepted", userSeq: this.nextUserSeq() });
    } catch (error) {
      const refusal = refusalOf(error);
      const mayHaveRun = !refusal || (error instanceof HostError && error.kind === "uncertain");
      if (!mayHaveRun) Object.assign(record, { status: "rejected", code: refusal.code });
      message = refusal?.message;
    }
    if (record.status !== "unknown") await save();
    return { ...receiptOf(id.clientSendId, record), ...message && { message } };
  }

  /**
   * Whether the id may have been sent before without the journal knowing: it is older than what was pruned, than the
   * device's revocation, or than a restore from a backup. An id's time comes from the phone's clock. If that is ahead,
   * an id from before a restore looks newer than it is, so the lead is subtracted for that comparison.
   */
  #mayBeForgotten(id: SendId): boolean {
    const [key, now] = [keyOf(id), this.#parts.clock.now()];
    const time = timeOf(key);
    const ahead = id.ts !== undefined && id.ts >= time ? id.ts - now : time > now ? FUTURE_SKEW_MS : 0;
    // If the restore seems to lie in the future, the computer's clock is or was wrong. If it was wrong at the restore,
    // that time would refuse prompts for good, so the time of this start is used instead. If it is wrong now, nothing
    // is lost by that: the restore's time still applies to an id from that future, and to all once the clock is set.
    const isClockInDoubt = now + FUTURE_SKEW_MS < this.#restoredAt && time <= now + FUTURE_SKEW_MS;
    const restoredAt = isClockInDoubt ? Math.min(this.#startedAt, this.#restoredAt) : this.#restoredAt;
    const floor = this.#devices.get(id.deviceId)?.floor ?? 0;
    return this.#isTooOld(key) || time < floor || time - Math.min(Math.max(0, ahead), FUTURE_SKEW_MS) < restoredAt;
  }

  #isTooOld(key: string): boolean {
    return timeOf(key) < Math.max(this.#floor, this.#parts.clock.now() - WINDOW_MS);
  }

  /** Whether a device may add a send. Only if it has no room is the whole journal worth searching for expired ones. */
  #makeRoom(deviceId: string): boolean {
    const hasRoom = () =>
      (this.#devices.get(deviceId)?.count ?? 0) < Math.min(MAX_SENDS_PER_DEVICE, MAX_SENDS - this.#sends.size);
    if (hasRoom()) return true;
    const expired = this.#sends.keys().filter((key) => this.#hasExpired(key)).toArray();
    for (const keys of batchesOf(expired)) this.#save(...this.#prune(keys));
    return hasRoom();
  }

  /** The oldest expired sends, as many as can be deleted in the same commit as a new send. */
  #oldestExpired(): string[] {
    const expired = [];
    for (const key of this.#sends.keys().take(DELETES_PER_COMMIT)) {
      if (!this.#hasExpired(key)) break;
      expired.push(key);
    }
    return expired;
  }

  #hasExpired(key: string): boolean {
    return this.#isTooOld(key) && !this.#inFlight.has(key);
  }

  /** Forgets sends that have left the window. The deletes and the new floor must be committed together. */
  #prune(expired: string[]): Write[] {
    if (expired.length === 0) return [];
    this.#floor = Math.max(this.#floor, ...expired.map((key) => timeOf(key) + 1));
    return [...this.#delete(expired), { kind: "sendFloor", value: this.#floor }];
  }

  #put(key: string, record: Stored<"send">): void {
    const device = this.#devices.getOrInsert(deviceOf(key), { count: 0, floor: 0 });
    if (!this.#sends.has(key)) device.count++;
    if (record.isFloor) device.floor = Math.max(device.floor, timeOf(key) + 1);
    this.#sends.set(key, record);
  }

  #delete(keys: string[]): Write[] {
    for (const key of keys) {
      this.#sends.delete(key);
      const device = this.#devices.get(deviceOf(key));
      if (device && --device.count === 0) this.#devices.delete(deviceOf(key));
    }
    return keys.map((id) => ({ kind: "send", id }));
  }

  /** Resolves to whether the writes have reached the disk. */
  #save(...writes: Write[]): Promise<boolean> {
    return this.#parts.store.commit(...writes).then(() => true, (error) => {
      this.#parts.log.warn(`Cannot write the prompt journal: ${messageOf(error)}`);
      return false;
    });
  }
}

function* batchesOf(keys: string[]): Generator<string[]> {
  for (let at = 0; at < keys.length; at += DELETES_PER_COMMIT) yield keys.slice(at, at + DELETES_PER_COMMIT);
}

function isForSession(record: Stored<"send"> | undefined, sessionId: string): boolean {
  return record?.sessionId === sessionId || record?.sessionId === sha256(sessionId);
}

function keyOf({ clientSendId, deviceId }: SendId): string {
  return `${clientSendId.toLowerCase()} ${deviceId}`;
}

function deviceOf(key: string): string {
  return key.slice(key.indexOf(" ") + 1);
}

function timeOf(key: string): number {
  return Number(key.slice(0, 13));
}

function receiptOf(clientSendId: string, { status, userSeq, code }: Stored<"send">): Receipt {
  return { clientSendId, status, ...userSeq !== undefined && { userSeq }, ...code && { code } };
}

function rejected(clientSendId: string, code: ErrorCode, message: string): Receipt {
  return { clientSendId, status: "rejected", code, message };
}
