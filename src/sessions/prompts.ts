// Gives prompts to DSH in order, and knows which are still on their way, so that a cancel can wait for them.
import { HostError } from "../host/errors.ts";
import type { Host, PromptPart } from "../host/host.ts";
import { type Cancel, type Clock, SECOND } from "../runtime/clock.ts";
import { documentBlock, type DocumentLabel } from "./documents.ts";

/** A prompt that DSH accepts is in its log within milliseconds. This only frees a session where it was not. */
const START_WAIT_MS = 5 * SECOND;

interface Prompt {
  sessionId: string;
  /** Without it, a session that is working refuses the prompt. */
  mode?: "queue" | "steer" | undefined;
  text: string;
  images: { mediaType: string; data: string; name?: string | undefined }[];
  documents: (DocumentLabel & { text: string })[];
}

interface PromptsOptions {
  /** Throws while DSH is down. */
  host(): Host;
  clock: Clock;
  isRunning(sessionId: string): boolean;
}

interface Claim {
  released: PromiseWithResolvers<void>;
  cancelExpiry?: Cancel;
}

/** Sends prompts, one at a time for each session. DSH itself never refuses one for being busy. */
export class Prompts {
  readonly #host: () => Host;
  readonly #clock: Clock;
  readonly #isRunning: (sessionId: string) => boolean;
  /** Sessions that have been sent a prompt that has not yet been seen in their log. */
  readonly #claims = new Map<string, Claim>();
  /** By session: the newest prompt that DSH has yet to answer. Each call has its own connection, and could overtake. */
  readonly #calls = new Map<string, Promise<unknown>>();

  constructor({ host, clock, isRunning }: PromptsOptions) {
    this.#host = host;
    this.#clock = clock;
    this.#isRunning = isRunning;
  }

  /** `requestId` is recorded with the message in DSH's log. */
  async send(prompt: Prompt, requestId: string): Promise<void> {
    const host = this.#host();
    const { sessionId, mode = "queue" } = prompt;
    if (!prompt.mode && this.#isBusy(sessionId)) {
      throw new HostError("busy", "The session is still working on the last prompt");
    }
    await this.#submit(sessionId, () => host.prompt({ requestId, sessionId, mode, content: contentOf(prompt) }));
  }

  /** For protocol v1, whose prompts are already in DSH's own shape. Returns DSH's reply. */
  async forward(request: { sessionId: string }): Promise<unknown> {
    const host = this.#host();
    // It takes no signal: breaking off would not stop the prompt, and a repeat could not learn what became of it.
    return await this.#submit(request.sessionId, () => host.invoke("session/prompt", { request }));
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

  /** Makes `call`, which gives DSH a prompt. Those of both protocols come through here, so that `logged` knows of all. */
  async #submit<T>(sessionId: string, call: () => Promise<T>): Promise<T> {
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
