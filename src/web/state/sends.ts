import { signal } from "@preact/signals";
import { del, getMany, keys, set } from "idb-keyval";
import type { Receipt } from "../../phone/wire.ts";
import type { Message, QueueItem } from "../../sessions/views.ts";
import type { Link, RequestError } from "../client/link.ts";
import type { Attached } from "./files.ts";

const PREFIX = "send:";

export interface Send {
  clientSendId: string;
  sessionId: string;
  text: string;
  files: Attached[];
  /** Set if the user knew that a turn was running. Otherwise one that is refuses the prompt. */
  mode?: "queue" | undefined;
  /** The newest row at the time. Its own row comes after that. */
  afterSeq: number;
  /** `notFound`: the bridge has not had it. `queued`: it was seen in the queue, which DSH drops when it stops. */
  status: "pending" | "accepted" | "queued" | "rejected" | "unknown" | "notFound";
  cause?: string | undefined;
}

/** The row that DSH has made of it, if that is among `rows`. */
export function rowOf({ text, afterSeq, status }: Send, rows: Message[]): Message | undefined {
  if (status === "rejected" || status === "notFound") return undefined;
  const newer = rows.slice(rows.findLastIndex(({ seq }) => seq <= afterSeq) + 1);
  return newer.find((row) => row.role === "user" && (row.text ?? "").trim() === text.trim());
}

/** Prompts, from the tap until they are known to have been accepted. Only a tap ever sends one. */
export class Sends {
  readonly all = signal<Send[]>([]);
  readonly #link: Link;
  readonly #loaded: Promise<void>;

  constructor(link: Link) {
    this.#link = link;
    this.#loaded = keys<string>().then((all) => getMany(all.filter((key) => key.startsWith(PREFIX))) as Promise<Send[]>)
      .then(
        (sends) => {
          this.all.value = sends.map((send) => send.status === "pending" ? { ...send, status: "unknown" } : send);
        },
      );
  }

  /** Resolves once the prompt is stored, and so can no longer be lost. */
  async add(prompt: Pick<Send, "sessionId" | "text" | "files" | "mode" | "afterSeq">): Promise<void> {
    const send: Send = { ...prompt, clientSendId: `${this.#link.now()}-${crypto.randomUUID()}`, status: "pending" };
    await set(PREFIX + send.clientSendId, send);
    this.all.value = [...this.all.peek(), send];
    this.transmit(send);
  }

  /** Always with the same id, so that it runs once even if an earlier try is still on its way. */
  async transmit(send: Send): Promise<void> {
    const { sessionId, clientSendId, text, files, mode } = send;
    const [images, documents] = [files.filter((file) => "data" in file), files.filter((file) => "text" in file)];
    this.#update(send, { status: "pending", cause: undefined });
    try {
      const prompt = { sessionId, clientSendId, text, images, documents, mode };
      this.#note(send, await this.#link.request("session.sendPrompt", prompt));
    } catch (error) {
      const { code, message } = error as RequestError;
      if (code === "lost" || code === "E_INTERNAL") this.#update(send, { status: "unknown" });
      else this.#update(send, code === "offline" ? { status: "notFound" } : { status: "rejected", cause: message });
    }
  }

  /** On each connection: asks what has become of those that are in doubt. */
  async check(): Promise<void> {
    await this.#loaded;
    for (const send of this.all.peek().filter(({ status }) => status === "unknown" || status === "notFound")) {
      const { sessionId, clientSendId } = send;
      const receipt = await this.#link.request<Receipt>("session.delivery", { sessionId, clientSendId });
      if (this.all.peek().includes(send)) this.#note(send, receipt);
    }
  }

  remove({ clientSendId }: { clientSendId?: string }): void {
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
      if (queued.has(send.clientSendId)) this.#update(send, { status: "queued", cause: undefined });
    }
  }

  #note(send: Send, { status, message }: Receipt): void {
    this.#update(send, { status: status === "expired" ? "unknown" : status, cause: message });
  }

  #update(send: Send, change: Pick<Send, "status" | "cause">): void {
    const changed = { ...send, ...change };
    const key = PREFIX + send.clientSendId;
    const held = this.all.peek().find(({ clientSendId }) => clientSendId === send.clientSendId);
    if (!held || held.status === "queued") return;
    this.all.value = this.all.peek().map((other) => other.clientSendId === send.clientSendId ? changed : other);
    if (changed.status === "accepted") del(key);
    else if (changed.status === "rejected" || changed.status === "queued") set(key, changed);
  }
}
