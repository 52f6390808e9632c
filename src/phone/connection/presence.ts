import type { Client } from "./phone_connection.ts";

/** The connections that have logged in and have not begun to close. */
export class Presence {
  readonly #clients = new Set<Client>();

  get isEmpty(): boolean {
    return this.#clients.size === 0;
  }

  add(client: Client): void {
    this.#clients.add(client);
    client.channel.socket.closing.addEventListener("abort", () => this.#clients.delete(client));
  }

  /** Oldest first. */
  of(deviceId: string): Client[] {
    return [...this.#clients].filter((client) => client.deviceId === deviceId);
  }

  /** Neither a widget counts, nor a socket that has let a ping go unanswered. */
  isOnline(deviceId: string): boolean {
    return this.of(deviceId).some(({ feed, channel }) => feed && !channel.socket.isSilent);
  }

  /** Whether the device proves to have had all that was sent so far. A phone that was just locked still looks online. */
  confirm(deviceId: string): Promise<boolean> {
    const proofs = this.of(deviceId).map(async ({ feed, sender }) => {
      await feed?.drained();
      if (!feed || !await sender.confirm()) throw new Error("No proof");
    });
    return Promise.any(proofs).then(() => true, () => false);
  }
}
