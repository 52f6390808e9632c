// Copies bytes both ways between a phone's socket and its computer's. While one of the two does not read, the other is
// not read, so TCP's flow control reaches from end to end.
import type { Buffer } from "node:buffer";
import type { Socket } from "node:net";
import { freeWhenWritten } from "../../runtime/workarounds/free_chunk.ts";
import type { Metrics } from "../server/metrics.ts";

export class Splice {
  readonly #sockets: Socket[];
  #isIdle = false;

  constructor(phone: Socket, computer: Socket, { streamBytes }: Metrics) {
    this.#sockets = [phone, computer];
    for (const [from, to, side] of [[phone, computer, "computer"], [computer, phone, "phone"]] as const) {
      // `pipe` does the same, with a dozen more listeners and closures for each socket.
      from.on("data", (chunk: Buffer) => {
        streamBytes[side] += chunk.length;
        this.#isIdle = false;
        if (!to.write(chunk, freeWhenWritten(chunk))) from.pause();
      }).resume();
      to.on("drain", () => from.resume());
    }
    if (phone.readableEnded) computer.end();
    phone.on("end", () => computer.end()).on("close", () => computer.destroy());
    // The computer has said all that it will. A phone could otherwise hold its half of the connection open.
    computer.on("end", () => phone.destroySoon());
    computer.on("close", () => computer.readableEnded || phone.destroy());
  }

  /** Closes both sockets if nothing has passed since the last call. */
  closeIfIdle(): void {
    if (this.#isIdle) this.close();
    this.#isIdle = true;
  }

  close(): void {
    for (const socket of this.#sockets) socket.destroy();
  }
}
