// The files that phones are downloading. Each is a copy in memory that belongs to one connection, and is freed when the
// phone closes it, disconnects or stops reading.
import type { FileCopy } from "../../project/files/files.ts";
import { type Cancel, type Clock, SECOND } from "../../runtime/clock.ts";
import { ProtocolError } from "../errors.ts";

/** With one for each device, this bounds the copies to 64 MiB. */
const MAX_TRANSFERS = 2;
/** How long opening may take, and how long a transfer is kept after that or after a read. */
const IDLE_MS = 120 * SECOND;

export interface TransferKey {
  deviceId: string;
  sessionId: string;
  transferId: string;
  /** Aborts when the connection ends, and also stands for that connection. */
  closing: AbortSignal;
}

interface Transfer extends TransferKey {
  /** Unset while the file is being copied. */
  data?: Uint8Array;
  end(): void;
  cancelTimer?: Cancel;
}

export class FileTransfers {
  readonly #clock: Clock;
  readonly #byDevice = new Map<string, Transfer>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** The transfer exists as soon as this is called, so that a `close` which follows at once finds it. */
  async open(key: TransferKey, copy: (signal: AbortSignal) => Promise<FileCopy>): Promise<FileCopy> {
    if (key.closing.aborted) throw ended();
    if (this.#byDevice.has(key.deviceId) || this.#byDevice.size >= MAX_TRANSFERS) {
      throw new ProtocolError("E_BUSY", "Too many files are being downloaded");
    }
    const controller = new AbortController();
    const { signal } = controller;
    const end = () => {
      if (signal.aborted) return;
      controller.abort(ended());
      key.closing.removeEventListener("abort", end);
      transfer.cancelTimer?.();
      this.#byDevice.delete(key.deviceId);
    };
    const transfer: Transfer = { ...key, end };
    this.#byDevice.set(key.deviceId, transfer);
    key.closing.addEventListener("abort", end);
    this.#keepAlive(transfer);
    try {
      const file = await copy(signal);
      signal.throwIfAborted();
      transfer.data = file.data;
      this.#keepAlive(transfer);
      return file;
    } catch (error) {
      end();
      throw error;
    }
  }

  /** The whole file. Asking for it counts as a read. */
  dataOf(key: TransferKey): Uint8Array {
    const transfer = this.#find(key);
    if (!transfer?.data || transfer.closing !== key.closing) throw ended();
    this.#keepAlive(transfer);
    return transfer.data;
  }

  /** Any connection of the device may close it, since the bridge can be slow to notice that the old one is dead. */
  close(key: TransferKey): void {
    this.#find(key)?.end();
  }

  #find({ deviceId, sessionId, transferId }: TransferKey): Transfer | undefined {
    const transfer = this.#byDevice.get(deviceId);
    return transfer?.sessionId === sessionId && transfer.transferId === transferId ? transfer : undefined;
  }

  #keepAlive(transfer: Transfer): void {
    transfer.cancelTimer?.();
    transfer.cancelTimer = this.#clock.after(IDLE_MS, transfer.end);
  }
}

function ended(): ProtocolError {
  return new ProtocolError("E_NOT_FOUND", "This download has ended. Open the file again");
}
