// Sends prompts to DSH, one at a time for each session, and tracks those that are still on their way so that a cancel
// can wait for them. DSH never refuses a prompt for being busy, so that refusal is made here.
import { HostError } from "../host/errors.ts";
import type { Host, PromptPart, PromptRequest, SubagentAddress } from "../host/host.ts";
import { type Cancel, type Clock, SECOND } from "../runtime/clock.ts";
import { documentBlock, type DocumentLabel } from "./documents.ts";

/**
 * A prompt that DSH accepts is in its log within milliseconds. If it never shows up there, the session stops counting
 * as busy after this time.
 */
const START_WAIT_MS = 5 * SECOND;

interface Prompt {
  sessionId: string;
  /** Without it, a session that is working refuses the prompt. */
  mode?: "queue" | "steer" | undefined;
  text: string;
  timeZone?: string | undefined;
  images: { mediaType: string; data: string; name?: string | undefined }[];
  documents: (DocumentLabel & { text: string })[];
}

interface PromptsOptions {
  /** Throws while DSH is down. */
  host(): Host;
  clock: Clock;
  isRunning(sessionId: string): boolean;
  /** Undefined for a session that is no subagent. */
  subagentOf(sessionId: string): Promise<SubagentAddress> | undefined;
}

interface StartingPrompt {
  cleared: PromiseWithResolvers<void>;
  cancelExpiry?: Cancel;
}

export class Prompts {
  readonly #host: () => Host;
  readonly #clock: Clock;
  readonly #isRunning: (sessionId: string) => boolean;
  readonly #subagentOf: PromptsOptions["subagentOf"];
  /**
   * By session: a prompt that was sent while the session was idle, and has not yet been seen in its log. Such a session
   * counts as busy.
   */
  readonly #starting = new Map<string, StartingPrompt>();
  /**
   * By session: the newest prompt call that DSH has yet to answer. The next call waits for it, because each call has
   * its own connection and could overtake an earlier one.
   */
  readonly #calls = new Map<string, Promise<unknown>>();

  constructor({ host, clock, isRunning, subagentOf }: PromptsOptions) {
    this.#subagentOf = subagentOf;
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
    const call = (request: PromptRequest) =>
      this.#subagentOf(sessionId)?.then((address) => host.promptSubagent({ ...address, ...request })) ??
        host.prompt({ ...request, sessionId, mode });
    const request = { requestId, content: contentOf(prompt) };
    const clientTimeZone = prompt.timeZone ?? computerTimeZone();
    // DSH's list of zones can be older than a phone's or ours, and that must not cost a prompt.
    const withoutZone = (error: unknown) =>
      error instanceof HostError && error.code?.endsWith("invalid-time-zone") ? call(request) : Promise.reject(error);
    await this.#submit(sessionId, () => call({ ...request, clientTimeZone }).catch(withoutZone));
  }

  /** For protocol v1, whose prompts are already in DSH's own shape. Returns DSH's reply. */
  async forward(request: { sessionId: string }): Promise<unknown> {
    const host = this.#host();
    // The call has no abort signal: aborting would not stop the prompt, and a retry could not learn what became of it.
    return await this.#submit(request.sessionId, () => host.invoke("session/prompt", { request }));
  }

  /**
   * Waits until a prompt that is on its way has reached the log. A cancel that is sent earlier would miss the prompt,
   * or make DSH drop it without a trace.
   */
  async untilLogged(sessionId: string): Promise<void> {
    await Promise.allSettled([this.#calls.get(sessionId), this.#starting.get(sessionId)?.cleared.promise]);
  }

  clearStarting(sessionId: string): void {
    const starting = this.#starting.get(sessionId);
    starting?.cancelExpiry?.();
    starting?.cleared.resolve();
    this.#starting.delete(sessionId);
  }

  clearAllStarting(): void {
    for (const sessionId of this.#starting.keys()) this.clearStarting(sessionId);
  }

  /**
   * Makes `call`, which gives DSH a prompt. The prompts of both protocols come through here, so that `untilLogged`
   * knows of them all.
   */
  async #submit<T>(sessionId: string, call: () => Promise<T>): Promise<T> {
    if (this.#isBusy(sessionId)) return await this.#inOrder(sessionId, call);
    const starting: StartingPrompt = { cleared: Promise.withResolvers() };
    this.#starting.set(sessionId, starting);
    let mayStart = true;
    try {
      return await this.#inOrder(sessionId, call);
    } catch (error) {
      mayStart = !(error instanceof HostError) || error.kind === "uncertain";
      throw error;
    } finally {
      if (this.#starting.get(sessionId) === starting) {
        if (mayStart) starting.cancelExpiry = this.#clock.after(START_WAIT_MS, () => this.clearStarting(sessionId));
        else this.clearStarting(sessionId);
      }
    }
  }

  #isBusy(sessionId: string): boolean {
    return this.#isRunning(sessionId) || this.#starting.has(sessionId);
  }

  #inOrder<T>(sessionId: string, call: () => Promise<T>): Promise<T> {
    const response = this.#calls.get(sessionId)?.then(call, call) ?? call();
    this.#calls.set(sessionId, response);
    return response.finally(() => this.#calls.get(sessionId) === response && this.#calls.delete(sessionId));
  }
}

/**
 * `Intl` would take 5 MB more memory. `Temporal` says UTC for a zone that has no IANA name, as with `TZ=CST-8`, and no zone
 * is better than a wrong one.
 */
function computerTimeZone(): string | undefined {
  const name = Temporal.Now.timeZoneId();
  return name === "UTC" && new Date().getTimezoneOffset() !== 0 ? undefined : name;
}

function contentOf({ text, images, documents }: Prompt): PromptPart[] {
  return [
    ...text.trim() ? [{ type: "text" as const, text }] : [],
    ...images.map((image) => ({ type: "image" as const, ...image })),
    ...documents.map((document) => ({ type: "text" as const, text: documentBlock(document) })),
  ];
}
