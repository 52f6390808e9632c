// Tracks each prompt or typed command that this device sends until it is known to have been accepted, and stores it so
// that a drop or a reload cannot lose it. The app never sends one again by itself: only a tap does.
import { signal } from "@preact/signals";
import type { BridgeClient } from "../../client/client.ts";
import type { RequestError } from "../../client/errors.ts";
import type { Message, QueueItem, Receipt } from "../../protocol/objects.ts";
import type { ComputerStorage } from "./computer_storage.ts";
import type { Drafts } from "./drafts.ts";
import { type Attached, dataUrlOf } from "./files.ts";
import { newRequestId } from "./request_ids.ts";

const PREFIX = "send:";

/** This object goes into IndexedDB as it is, so fields may be added but not changed. */
export interface OutgoingPrompt {
  clientSendId: string;
  sessionId: string;
  text: string;
  files: Attached[];
  /** `text` is the line of a slash command. */
  isCommand?: boolean;
  /** Set if the person knew that a turn was running. Without it, the prompt is refused if one is running. */
  mode?: "queue" | undefined;
  /** The `seq` of the newest row when the prompt was sent. The prompt's own row comes after it. */
  afterSeq: number;
  /**
   * `notFound`: the bridge never received the prompt.
   * `queued`: it was seen in DSH's queue. It is still kept here, since DSH drops its queue when it stops.
   * `removed`: this device took it out of the queue.
   */
  status: "pending" | "accepted" | "queued" | "removed" | "rejected" | "unknown" | "notFound";
  /** For a rejected prompt: the bridge's message and code. */
  cause?: string | undefined;
  code?: string | undefined;
  /** Set for a copy of another device's prompt that lacks attachments or the end of a long text, as the queue does. */
  isPartial?: boolean;
}

/**
 * Whether `row` is the transcript's row for this prompt. Texts are compared only if DSH has not kept the prompt's id.
 */
export function isRowOf({ clientSendId, text, afterSeq, isCommand }: OutgoingPrompt, row: Message): boolean {
  if (row.seq <= afterSeq) return false;
  // DSH logs no id of ours for a command, and for some commands only the name.
  if (isCommand) return [text, text.split(" ", 1)[0]].includes(row.operation?.line ?? "");
  if (row.role !== "user") return false;
  return row.clientSendId ? row.clientSendId === clientSendId : (row.text ?? "").trim() === text.trim();
}

export function rowOf(prompt: OutgoingPrompt, rows: Message[]): Message | undefined {
  if (prompt.status === "rejected" || prompt.status === "notFound" || prompt.status === "removed") return undefined;
  return rows.slice(rows.findLastIndex(({ seq }) => seq <= prompt.afterSeq) + 1).find((row) => isRowOf(prompt, row));
}

/** The id of the `OutgoingPrompt` for an item of the queue. A prompt from DSH's own page has no `clientSendId`. */
export function sendIdOf({ clientSendId, itemId }: QueueItem): string {
  return clientSendId ?? itemId;
}

export class OutgoingPrompts {
  readonly all = signal<OutgoingPrompt[]>([]);
  readonly #client: BridgeClient;
  readonly #loaded: Promise<void>;
  readonly #storage: ComputerStorage;
  readonly #drafts: Drafts;

  constructor(client: BridgeClient, { storage, drafts }: { storage: ComputerStorage; drafts: Drafts }) {
    this.#client = client;
    this.#storage = storage;
    this.#drafts = drafts;
    this.#loaded = storage.getAll<OutgoingPrompt>(PREFIX).then((stored) => {
      this.all.value = stored.map((prompt) => prompt.status === "pending" ? { ...prompt, status: "unknown" } : prompt);
    });
  }

  /** Resolves once the prompt is stored, and so can no longer be lost. */
  async add(
    fields: Pick<OutgoingPrompt, "sessionId" | "text" | "files" | "mode" | "afterSeq" | "isCommand">,
  ): Promise<void> {
    const prompt: OutgoingPrompt = {
      ...fields,
      clientSendId: newRequestId(this.#client),
      status: "pending",
    };
    await this.#store(prompt);
    this.transmit(prompt);
  }

  /** Every try uses the same id, so that the prompt runs once even if an earlier try is still on its way. */
  async transmit(prompt: OutgoingPrompt): Promise<void> {
    this.#update(prompt, { status: "pending" });
    try {
      const reply = await (prompt.isCommand ? this.#runCommand(prompt) : this.#sendPrompt(prompt));
      if ("status" in reply) this.#applyReceipt(prompt, reply);
    } catch (error) {
      const { code, message: cause, isUncertain } = error as RequestError;
      if (isUncertain) this.#update(prompt, { status: "unknown" });
      else this.#update(prompt, code === "offline" ? { status: "notFound" } : { status: "rejected", cause, code });
      // A command's reply has no receipt, and this code is also that of one which never reached DSH.
      if (code === "E_INTERNAL") this.check().catch(() => {});
    }
  }

  /** Asks the bridge what became of the prompts that are in doubt. Call it on each connection. */
  async check(): Promise<void> {
    await this.#loaded;
    for (const prompt of this.all.peek().filter(({ status }) => status === "unknown" || status === "notFound")) {
      const { sessionId, clientSendId } = prompt;
      const receipt = await this.#client.request("c2s.session.delivery", { sessionId, clientSendId });
      if (this.all.peek().includes(prompt)) this.#applyReceipt(prompt, receipt);
    }
  }

  /** The prompt for an item of the queue: this device's own copy if it has one, or else what the queue shows. */
  of(item: QueueItem, at: Pick<OutgoingPrompt, "sessionId" | "afterSeq">): OutgoingPrompt {
    const [clientSendId, { text, truncated, imageCount, documentCount }] = [sendIdOf(item), item];
    const isPartial = Boolean(truncated || imageCount + documentCount > 0);
    const existing = this.all.value.find((prompt) => prompt.clientSendId === clientSendId);
    return { ...existing ?? { ...at, clientSendId, text, files: [], isPartial }, status: "queued" };
  }

  /** Stores the prompt before it removes it from DSH's queue, so that it can be restored even if the reply is lost. */
  async takeFromQueue(prompt: OutgoingPrompt, { itemId }: QueueItem): Promise<void> {
    await this.#store(prompt);
    await this.#client.request("c2s.session.queue.update", { sessionId: prompt.sessionId, itemId, action: "remove" });
    await this.#store({ ...prompt, status: "removed" });
  }

  /** Puts a prompt back into the message box, in front of what is there. */
  async moveToDraft(prompt: OutgoingPrompt): Promise<void> {
    const draft = this.#drafts.of(prompt.sessionId);
    draft.prepend(prompt.text);
    await draft.setFiles([...prompt.files, ...draft.files.peek()]);
    this.remove(prompt);
  }

  remove({ clientSendId }: OutgoingPrompt): void {
    this.all.value = this.all.peek().filter((other) => other.clientSendId !== clientSendId);
    this.#storage.delete(PREFIX + clientSendId);
  }

  /** Accepted prompts are kept only to show their receipts. The transcript has their text. */
  forgetAccepted(): void {
    this.all.value = this.all.peek().filter(({ status }) => status !== "accepted");
  }

  noteQueued(items: QueueItem[]): void {
    const queued = new Set(items.map(({ clientSendId }) => clientSendId));
    for (const prompt of this.all.peek()) {
      if (queued.has(prompt.clientSendId)) this.#update(prompt, { status: "queued" });
    }
  }

  #sendPrompt({ sessionId, clientSendId, text, files, mode }: OutgoingPrompt) {
    const [images, documents] = [files.filter((file) => "data" in file), files.filter((file) => "text" in file)];
    const { timeZone } = new Intl.DateTimeFormat().resolvedOptions();
    const prompt = { sessionId, clientSendId, text, images, documents, mode, timeZone };
    return this.#client.request("c2s.session.sendPrompt", prompt);
  }

  /** A command that DSH refuses has run all the same, and its row says why. */
  async #runCommand({ sessionId, clientSendId, text: line, files }: OutgoingPrompt): Promise<Receipt> {
    const attachments = await Promise.all(files.map(async (file) => {
      if ("data" in file) return { ...file, type: "image" as const };
      const url = await dataUrlOf(new Blob([file.text]));
      return { type: "document" as const, name: file.name, data: url.slice(url.indexOf(",") + 1) };
    }));
    await this.#client.request("c2s.session.command", { sessionId, line, attachments, clientRequestId: clientSendId });
    return { clientSendId, status: "accepted" };
  }

  async #store(prompt: OutgoingPrompt): Promise<void> {
    await this.#storage.set(PREFIX + prompt.clientSendId, prompt);
    this.all.value = [...this.all.peek().filter(({ clientSendId }) => clientSendId !== prompt.clientSendId), prompt];
  }

  #applyReceipt(prompt: OutgoingPrompt, { status, message: cause, code }: Receipt): void {
    this.#update(prompt, { status: status === "expired" ? "unknown" : status, cause, code });
  }

  #update(prompt: OutgoingPrompt, change: Pick<OutgoingPrompt, "status" | "cause" | "code">): void {
    const changed = { ...prompt, cause: undefined, code: undefined, ...change };
    const key = PREFIX + prompt.clientSendId;
    const existing = this.all.peek().find(({ clientSendId }) => clientSendId === prompt.clientSendId);
    if (!existing || existing.status === "queued" || existing.status === "removed") return;
    this.all.value = this.all.peek().map((other) => other.clientSendId === prompt.clientSendId ? changed : other);
    if (changed.status === "accepted") this.#storage.delete(key);
    else if (changed.status === "rejected" || changed.status === "queued") this.#storage.set(key, changed);
  }
}
