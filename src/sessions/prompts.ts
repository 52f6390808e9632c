// Gives prompts to DSH in order, and knows which are still on their way, so that a cancel can wait for them.
import { type Host, HostError, type PromptPart } from "../host/host.ts";
import { type Cancel, type Clock, SECOND } from "../runtime/clock.ts";
import { documentBlock, type DocumentLabel } from "./documents.ts";

/** A prompt that DSH accepts is in its log within milliseconds. This only frees a session where it was not. */
const START_WAIT_MS = 5 * SECOND;

/** An id that a phone gives a request that must run at most once: milliseconds, and a UUID. */
export const SEND_ID = /^\d{13}-[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;

export interface Prompt {
  sessionId: string;
  /** Without it, a session that is working refuses the prompt. */
  mode?: "queue" | "steer" | undefined;
  text: string;
  images: { mediaType: string; data: string; name?: string | undefined }[];
  documents: (DocumentLabel & { text: string })[];
}

interface Claim {
  released: PromiseWithResolvers<void>;
  cancelExpiry?: Cancel;
}

/** Sends prompts, one at a time for each session. DSH itself never refuses one for being busy. */
export class Prompts {
  readonly #clock: Clock;
  readonly #isRunning: (sessionId: string) => boolean;
  /** Sessions that have been sent a prompt that has not yet been seen in their log. */
  readonly #claims = new Map<string, Claim>();
  /** By session: the newest prompt that DSH has yet to answer. Each call has its own connection, and could overtake. */
  readonly #calls = new Map<string, Promise<unknown>>();

  constructor(clock: Clock, isRunning: (sessionId: string) => boolean) {
    this.#clock = clock;
    this.#isRunning = isRunning;
  }

  /** `requestId` is recorded with the message in DSH's log. */
  async send(host: Host, prompt: Prompt, requestId: string): Promise<void> {
    const { sessionId, mode = "queue" } = prompt;
    if (!prompt.mode && this.#isBusy(sessionId)) {
      throw new HostError("busy", "The session is still working on the last prompt");
    }
    await this.submit(sessionId, () => host.prompt({ requestId, sessionId, mode, content: contentOf(prompt) }));
  }

  /** Makes `call`, which gives DSH a prompt. Those of both protocols come through here, so that `logged` knows of all. */
  async submit<T>(sessionId: string, call: () => Promise<T>): Promise<T> {
    if (this.#isBusy(sessionId)) return await this.#inOrder(sessionId, call);
    const claim: Claim = { released: Promise.withResolvers() };
    this.#claims.set(sessionId, claim);
    let mayStart = true;
    try {
      return await this.#inOrder(sessionId, call);
    } catch (error) {
      mayStart = !(error instanceof HostError) || error.kind === "uncertain";
      throw error;
    } finally {
      if (this.#claims.get(sessionId) === claim) {
        if (mayStart) claim.cancelExpiry = this.#clock.after(START_WAIT_MS, () => this.release(sessionId));
        else this.release(sessionId);
      }
    }
  }

  /** Waits for a prompt that is on its way. An earlier cancel would miss it, or make DSH drop it without a trace. */
  async logged(sessionId: string): Promise<void> {
    await Promise.allSettled([this.#calls.get(sessionId), this.#claims.get(sessionId)?.released.promise]);
  }

  release(sessionId: string): void {
    const claim = this.#claims.get(sessionId);
    claim?.cancelExpiry?.();
    claim?.released.resolve();
    this.#claims.delete(sessionId);
  }

  releaseAll(): void {
    for (const sessionId of this.#claims.keys()) this.release(sessionId);
  }

  #isBusy(sessionId: string): boolean {
    return this.#isRunning(sessionId) || this.#claims.has(sessionId);
  }

  #inOrder<T>(sessionId: string, call: () => Promise<T>): Promise<T> {
    const answer = this.#calls.get(sessionId)?.then(call, call) ?? call();
    this.#calls.set(sessionId, answer);
    return answer.finally(() => this.#calls.get(sessionId) === answer && this.#calls.delete(sessionId));
  }
}

function contentOf({ text, images, documents }: Prompt): PromptPart[] {
  return [
    ...text.trim() ? [{ type: "text" as const, text }] : [],
    ...images.map((image) => ({ type: "image" as const, ...image })),
    ...documents.map((document) => ({ type: "text" as const, text: documentBlock(document) })),
  ];
}
