import { type Answer, isHostError } from "../../host/host.ts";
import { sha256 } from "../../runtime/bytes.ts";
import { type Clock, every, SECOND } from "../../runtime/clock.ts";
import { messageOf } from "../../runtime/text.ts";
import type { Sessions } from "../../sessions/sessions.ts";
import type { Card, Change, PendingQuestion } from "../../sessions/views.ts";
import type { Decision, Fields, SettledBy, Topic } from "../wire.ts";
import type { Attachment } from "./link.ts";

/** The reference relay's default. Ours says what it uses. */
const USUAL_TTL_SECONDS = 120;
const ANNOUNCEMENTS_PER_TTL = 4;

export interface RelayedAsksOptions {
  sessions: Sessions;
  deviceId: string;
  isAllowed(sessionId: string): boolean;
  clock: Clock;
}

interface Relayed {
  card: Card;
  /** `handedBack`: a phone has cancelled it, which leaves it to the desktop. */
  state: "open" | "answering" | "handedBack";
}

/** Keeps the relay's list of asks true, and passes on what a person decides. Nothing else answers an ask. */
export class RelayedAsks {
  readonly #options: RelayedAsksOptions;
  /** By ask id. */
  readonly #asks = new Map<string, Relayed>();
  #attachment: Attachment | undefined;

  constructor(options: RelayedAsksOptions) {
    this.#options = options;
  }

  attach(attachment: Attachment): void {
    this.#attachment = attachment;
    const announceAll = () => this.#asks.keys().forEach((askId) => this.#announce(askId));
    announceAll();
    const ttlMs = Math.max(SECOND, Math.min(this.#ttlMs, USUAL_TTL_SECONDS * SECOND));
    attachment.over.addEventListener("abort", every(this.#options.clock, ttlMs / ANNOUNCEMENTS_PER_TTL, announceAll));
  }

  accept(change: Change): void {
    const { sessions, deviceId, isAllowed } = this.#options;
    if (change.type === "ask" && isAllowed(change.card.sessionId)) {
      // One relay serves many desktops, and an id must never come to mean another command.
      const askId = `ask-${sha256(JSON.stringify([deviceId, change.card])).slice(0, 22)}`;
      this.#asks.set(askId, { card: change.card, state: "open" });
      this.#announce(askId);
    } else if (change.type === "settled") {
      for (const [askId, { card, state }] of this.#asks) {
        // If an answer is on its way, only its result tells who was first.
        if (card.requestId === change.requestId && state !== "answering") {
          this.#settle(askId, sessions.host ? "desktop" : "link_lost");
        }
      }
    }
  }

  async decide(askId: string, { decision, answers = [] }: Decision): Promise<void> {
    const { sessions } = this.#options;
    const ask = this.#asks.get(askId);
    if (ask?.state === "answering") return;
    if (ask?.state !== "open") return this.#send("approval.settled", { askId, by: "desktop" });
    const { card } = ask;
    if (decision === "cancelled") {
      ask.state = "handedBack";
      return this.#send("approval.settled", { askId, by: "cancelled" });
    }
    ask.state = "answering";
    try {
      const reply = "questions" in card ? { answers: withSkips(card, answers) } : { allow: decision === "approved" };
      await sessions.asks.answer(sessions.requireHost(), card.requestId, reply);
      this.#settle(askId, "phone");
    } catch (error) {
      if (this.#asks.get(askId) !== ask) return;
      ask.state = "open";
      if (sessions.asks.cardOf(card.requestId)) this.#announce(askId, { refused: messageOf(error) });
      else this.#settle(askId, isHostError(error, "not-found") ? "desktop" : "link_lost");
    }
  }

  get #ttlMs(): number {
    return (this.#attachment?.askTtlSeconds ?? USUAL_TTL_SECONDS) * SECOND;
  }

  #announce(askId: string, more?: { refused: string }): void {
    const { sessions, clock } = this.#options;
    const { card, state } = this.#asks.get(askId) ?? {};
    if (!card || state !== "open") return;
    const common = { askId, sessionId: card.sessionId, deadline: clock.now() + this.#ttlMs, ...more };
    if ("questions" in card) return this.#send("question.ask", { ...common, questions: card.questions, wait: null });
    const ask = sessions.asks.askOf(card.requestId);
    const { callId = null, reason = null } = ask && "toolName" in ask ? ask : {};
    // DSH's reason does not name the command, and this is the text that the app shows.
    const shown = [...new Set([card.summary, reason])].filter(Boolean).join("\n\n");
    const { toolName, toolArguments } = card;
    this.#send("approval.ask", {
      ...common,
      toolName,
      callId,
      reason,
      displayReason: { en: shown, zh: shown },
      toolArguments,
    });
  }

  #settle(askId: string, by: SettledBy): void {
    if (this.#asks.get(askId)?.state !== "handedBack") this.#send("approval.settled", { askId, by });
    this.#asks.delete(askId);
  }

  #send(topic: Topic, payload: Fields): void {
    this.#attachment?.send({ t: "evt", topic, payload });
  }
}

/** In this protocol a question that is left out is skipped, where DSH wants an empty answer for it. */
function withSkips({ questions }: PendingQuestion, answers: Answer[]): Answer[] {
  const skipped = questions.filter((question) => !answers.some(({ id }) => id === question.id));
  return [...answers, ...skipped.map(({ id }) => ({ id, selected: [] }))];
}
