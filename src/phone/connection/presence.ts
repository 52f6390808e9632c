import type { PhoneConnection } from "./phone_connection.ts";

/** The connections that have logged in and have not begun to close. */
export class Presence {
  readonly #connections = new Set<PhoneConnection>();

  get isEmpty(): boolean {
    return this.#connections.size === 0;
  }

  add(connection: PhoneConnection): void {
    this.#connections.add(connection);
    connection.frames.socket.closing.addEventListener("abort", () => this.#connections.delete(connection));
  }

  /** Oldest first. */
  of(deviceId: string): PhoneConnection[] {
    return [...this.#connections].filter((connection) => connection.deviceId === deviceId);
  }

  /** Neither a widget counts, nor a socket that has let a ping go unanswered. */
  isOnline(deviceId: string): boolean {
    return this.of(deviceId).some(({ subscriber, frames }) => subscriber && !frames.socket.isSilent);
  }

  /** Whether the device proves to have had all that was sent so far. A phone that was just locked still looks online. */
  confirm(deviceId: string): Promise<boolean> {
    const proofs = this.of(deviceId).map(async ({ subscriber, sender }) => {
      await subscriber?.drained();
      if (!subscriber || !await sender.confirm()) throw new Error("No proof");
    });
    return Promise.any(proofs).then(() => true, () => false);
  }
}
