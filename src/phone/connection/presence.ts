// Tracks which devices are online, by their connections that have logged in and have not begun to close. A device that
// is not online is sent push notifications.
import type { PhoneConnection } from "./phone_connection.ts";

export class Presence {
  readonly #connections = new Set<PhoneConnection>();

  add(connection: PhoneConnection): void {
    this.#connections.add(connection);
    connection.frames.socket.closing.addEventListener("abort", () => this.#connections.delete(connection));
  }

  /** Oldest first. */
  of(deviceId: string): PhoneConnection[] {
    return [...this.#connections].filter((connection) => connection.deviceId === deviceId);
  }

  /** A widget's connection does not count, nor does one that has left a ping unanswered. */
  isOnline(deviceId: string): boolean {
    return this.of(deviceId).some(({ subscriber, frames }) => subscriber && !frames.socket.isSilent);
  }

  /**
   * A phone that was just locked still looks online. This pings the device's connections, and resolves to whether one
   * of them proves to have read all that was sent so far.
   */
  confirm(deviceId: string): Promise<boolean> {
    const proofs = this.of(deviceId).map(async ({ subscriber, sender }) => {
      await subscriber?.drained();
      if (!subscriber || !await sender.confirm()) throw new Error("No proof");
    });
    return Promise.any(proofs).then(() => true, () => false);
  }
}
