// Prompts, from the tap until they are known to have been accepted. Only a tap ever sends one.
import { signal } from "@preact/signals";
import { del, getMany, keys, set } from "idb-keyval";
import type { BridgeClient } from "../../client/client.ts";
import type { RequestError } from "../../client/errors.ts";
import type { Message, QueueItem, Receipt } from "../../protocol/objects.ts";
import { draftOf } from "./drafts.ts";
import type { Attached } from "./files.ts";

const PREFIX = "send:";

export interface OutgoingPrompt {
  clientSendId: string;
  sessionId: string;
  text: string;
  files: Attached[];
  /** Set if the user knew that a turn was running. Otherwise one that is refuses the prompt. */
  mode?: "queue" | undefined;
  /** The newest row at the time. Its own row comes after that. */
  afterSeq: number;
  /**
   * `notFound`: the bridge has not had it. `queued`: it was seen in the queue, which DSH drops when it stops.
   * `removed`: this device took it out of the queue.
   */
  status: "pending" | "accepted" | "queued" | "removed" | "rejected" | "unknown" | "notFound";
  /** For one that was refused: the bridge's message and code. */
  cause?: string | undefined;
  code?: string | undefined;
  /** For another device's prompt, of which the queue shows neither the attachments nor all of a long text. */
  isPartial?: boolean;
}

/** Whether DSH has made this row of the prompt. The text decides only where DSH has not kept the prompt's id. */
export function isRowOf({ clientSendId, text, afterSeq }: OutgoingPrompt, row: Message): boolean {
  if (row.role !== "user" || row.seq <= afterSeq) return false;
  return row.clientSendId ? row.clientSendId === clientSendId : (row.text ?? "").trim() === text.trim();
}

export function rowOf(send: OutgoingPrompt, rows: Message[]): Message | undefined {
  if (send.status === "rejected" || send.status === "notFound" || send.status === "removed") return undefined;
  return rows.slice(rows.findLastIndex(({ seq }) => seq <= send.afterSeq) + 1).find((row) => isRowOf(send, row));
}

/** The id of the `OutgoingPrompt` that stands for an item of the queue. A prompt from DSH's own page has no id of ours. */
export function sendIdOf({ clientSendId, itemId }: QueueItem): string {
  return clientSendId ?? itemId;
}

export class OutgoingPrompts {
  readonly all = signal<OutgoingPrompt[]>([]);
  readonly #client: BridgeClient;
  readonly #loaded: Promise<void>;

  constructor(client: BridgeClient) {
    this.#client = client;
    this.#loaded = keys<string>().then((all) =>
      getMany(all.filter((key) => key.startsWith(PREFIX))) as Promise<OutgoingPrompt[]>
    )
      .then(
        (outgoing) => {
          this.all.value = outgoing.map((send) => send.status === "pending" ? { ...send, status: "unknown" } : send);
        },
      );
  }

  /** Resolves once the prompt is stored, and so can no longer be lost. */
  async add(prompt: Pick<OutgoingPrompt, "sessionId" | "text" | "files" | "mode" | "afterSeq">): Promise<void> {
    const send: OutgoingPrompt = {
      ...prompt,
      clientSendId: `${this.#client.now()}-${crypto.randomUUID()}`,
      status: "pending",
    };
    await this.#store(send);
    this.transmit(send);
  }

  /** Always with the same id, so that it runs once even if an earlier try is still on its way. */
  async transmit(send: OutgoingPrompt): Promise<void> {
    const { sessionId, clientSendId, text, files, mode } = send;
    const [images, documents] = [files.filter((file) => "data" in file), files.filter((file) => "text" in file)];
    this.#update(send, { status: "pending" });
    try {
      const reply = await this.#client.request("c2s.session.sendPrompt", {
        sessionId,
        clientSendId,
        text,
        images,
        documents,
        mode,
      });
      if ("status" in reply) this.#note(send, reply);
    } catch (error) {
      const { code, message: cause, isUncertain } = error as RequestError;
      if (isUncertain) this.#update(send, { status: "unknown" });
      else this.#update(send, code === "offline" ? { status: "notFound" } : { status: "rejected", cause, code });
    }
  }

  /** On each connection: asks what has become of those that are in doubt. */
  async check(): Promise<void> {
    await this.#loaded;
    for (const send of this.all.peek().filter(({ status }) => status === "unknown" || status === "notFound")) {
      const { sessionId, clientSendId } = send;
      const receipt = await this.#client.request("c2s.session.delivery", { sessionId, clientSendId });
      if (this.all.peek().includes(send)) this.#note(send, receipt);
    }
  }

  /** The prompt that an item of the queue stands for, as far as this device has it. */
  of(item: QueueItem, at: Pick<OutgoingPrompt, "sessionId" | "afterSeq">): OutgoingPrompt {
    const [clientSendId, { text, truncated, imageCount, documentCount }] = [sendIdOf(item), item];
    const isPartial = Boolean(truncated || imageCount + documentCount > 0);
    const held = this.all.value.find((send) => send.clientSendId === clientSendId);
    return { ...held ?? { ...at, clientSendId, text, files: [], isPartial }, status: "queued" };
  }

  /** It is stored first, so that it can be got back even if the reply is lost. */
  async takeFromQueue(send: OutgoingPrompt, { itemId }: QueueItem): Promise<void> {
    await this.#store(send);
    await this.#client.request("c2s.session.queue.update", { sessionId: send.sessionId, itemId, action: "remove" });
    await this.#store({ ...send, status: "removed" });
  }

  /** Puts a prompt back into the message box, in front of what is there. */
  async moveToDraft(send: OutgoingPrompt): Promise<void> {
    const draft = draftOf(send.sessionId);
    draft.prepend(send.text);
    await draft.setFiles([...send.files, ...draft.files.peek()]);
    this.remove(send);
  }

  remove({ clientSendId }: OutgoingPrompt): void {
    this.all.value = this.all.peek().filter((other) => other.clientSendId !== clientSendId);
    del(PREFIX + clientSendId);
  }

  /** The transcript has them from here on. */
  forgetAccepted(): void {
    this.all.value = this.all.peek().filter(({ status }) => status !== "accepted");
  }

  noteQueued(items: QueueItem[]): void {
    const queued = new Set(items.map(({ clientSendId }) => clientSendId));
    for (const send of this.all.peek()) {
      if (queued.has(send.clientSendId)) this.#update(send, { status: "queued" });
    }
  }

  async #store(send: OutgoingPrompt): Promise<void> {
    await set(PREFIX + send.clientSendId, send);
    this.all.value = [...this.all.peek().filter(({ clientSendId }) => clientSendId !== send.clientSendId), send];
  }

  #note(send: OutgoingPrompt, { status, message: cause, code }: Receipt): void {
    this.#update(send, { status: status === "expired" ? "unknown" : status, cause, code });
  }

  #update(send: OutgoingPrompt, change: Pick<OutgoingPrompt, "status" | "cause" | "code">): void {
    const changed = { ...send, cause: undefined, code: undefined, ...change };
    const key = PREFIX + send.clientSendId;
    const held = this.all.peek().find(({ clientSendId }) => clientSendId === send.clientSendId);
    if (!held || held.status === "queued" || held.status === "removed") return;
    this.all.value = this.all.peek().map((other) => other.clientSendId === send.clientSendId ? changed : other);
    if (changed.status === "accepted") del(key);
    else if (changed.status === "rejected" || changed.status === "queued") set(key, changed);
  }
}
