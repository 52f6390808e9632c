// Sends this device's answers to approvals and questions. If the bridge does not confirm an answer, the app keeps
// asking until it can tell the person what happened, since a command that they meant to deny may have run.
import { signal } from "@preact/signals";
import type { BridgeClient } from "../../client/client.ts";
import type { RequestError } from "../../client/errors.ts";
import type { ApprovalOutcome, Card } from "../../protocol/objects.ts";
import type { RequestPayload } from "../../protocol/requests.ts";
import type { ComputerStorage } from "./computer_storage.ts";
import type { Drafts } from "./drafts.ts";

const PREFIX = "answer:";
const CHECK_AGAIN_MS = 2000;

export type Decision = RequestPayload<"c2s.approval.respond">["decision"];
export type QuestionAnswers = RequestPayload<"c2s.question.respond">["answers"];

/** This object goes into localStorage as it is, so fields may be added but not changed. */
export interface GivenAnswer {
  requestId: string;
  sessionId: string;
  summary: string;
  /** Unset for a question. */
  decision?: Decision | undefined;
  /** Text that was typed for a question which then closed. It may not have reached the agent. */
  typed?: string;
  /** `inDoubt`: no confirmation came. `pending`: the ask is known to wait still. The others are final. */
  status: "sending" | "inDoubt" | ApprovalOutcome;
}

interface Cards {
  /** Undefined while the app's list of cards may be out of date. */
  isOpen(requestId: string): boolean | undefined;
  drop(requestId: string): void;
}

export class Answers {
  readonly all = signal<GivenAnswer[]>([]);
  readonly #client: BridgeClient;
  readonly #cards: Cards;
  readonly #storage: ComputerStorage;
  readonly #drafts: Drafts;
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(client: BridgeClient, cards: Cards, { storage, drafts }: { storage: ComputerStorage; drafts: Drafts }) {
    this.all.value = storage.localKeys(PREFIX).map((key) => JSON.parse(storage.readLocal(key) ?? "{}"));
    this.#storage = storage;
    this.#drafts = drafts;
    this.#client = client;
    this.#cards = cards;
  }

  of(requestId: string): GivenAnswer | undefined {
    return this.all.value.find((answer) => answer.requestId === requestId);
  }

  /** Rejects only if the answer certainly did not count and the card is still open. Other failures are followed up. */
  async give(card: Card, reply: { decision: Decision } | { answers: QuestionAnswers }): Promise<void> {
    const { requestId, sessionId } = card;
    const summary = "summary" in card ? card.summary : card.questions[0]?.question.slice(0, 200) ?? "";
    const decision = "decision" in reply ? reply.decision : undefined;
    const answer: GivenAnswer = { requestId, sessionId, summary, decision, status: "sending" };
    this.#put(answer);
    try {
      await ("decision" in reply
        ? this.#client.request("c2s.approval.respond", { requestId, decision: reply.decision })
        : this.#client.request("c2s.question.respond", { requestId, answers: reply.answers }));
      this.#drafts.setAnswers(requestId);
      this.#cards.drop(requestId);
      this.dismiss(answer);
    } catch (error) {
      const isLate = (error as RequestError).code === "E_NOT_FOUND";
      if (isLate) this.#cards.drop(requestId);
      if (!isLate && !(error as RequestError).isUncertain) {
        this.dismiss(answer);
        throw error;
      }
      this.#put({ ...answer, status: "inDoubt" });
      this.check();
    }
  }

  /** Finds out what became of unconfirmed answers. Call it when a card has gone, or the cards have been refreshed. */
  check(): void {
    clearTimeout(this.#timer);
    for (const requestId of this.#drafts.requestIds) this.#keepTypedIfGone(requestId);
    for (const answer of this.all.peek().filter(({ status }) => status === "inDoubt" || status === "pending")) {
      this.#outcomeOf(answer).then((status) => {
        // Replies can come out of order, so "pending" may be about a card that has closed since.
        if (status === "pending" && !this.#cards.isOpen(answer.requestId)) return this.#checkLater();
        const current = this.all.peek().find(({ requestId }) => requestId === answer.requestId);
        if (current?.status === "inDoubt" || current?.status === "pending") this.#put({ ...current, status });
      }, () => this.#checkLater());
    }
  }

  dismiss({ requestId }: GivenAnswer): void {
    this.all.value = this.all.peek().filter((answer) => answer.requestId !== requestId);
    this.#storage.writeLocal(PREFIX + requestId);
  }

  stop(): void {
    clearTimeout(this.#timer);
    this.all.value = [];
  }

  /**
   * Saves the text that was typed for a question which has closed, so that the person can restore it. Cards also vanish
   * while DSH is unreachable and then come back, so only an up-to-date list shows that one has closed.
   */
  #keepTypedIfGone(requestId: string): void {
    const draft = this.#drafts.answersOf(requestId);
    const given = this.all.peek().find((it) => it.requestId === requestId);
    if (!draft || this.#cards.isOpen(requestId) !== false || given?.status === "sending") return;
    const typed = draft.answers.map(({ custom }) => custom.trim()).filter(Boolean).join("\n\n");
    const { sessionId } = draft;
    if (typed) this.#put({ requestId, sessionId, summary: typed.slice(0, 200), status: "unknown", ...given, typed });
    this.#drafts.setAnswers(requestId);
  }

  async #outcomeOf({ requestId }: GivenAnswer): Promise<ApprovalOutcome> {
    return await this.#client.request("c2s.approval.outcome", { requestId }).then(
      ({ outcome }) => outcome,
      (error: RequestError) => error.isUncertain || error.code === "offline" ? Promise.reject(error) : "unknown",
    );
  }

  #checkLater(): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.check(), CHECK_AGAIN_MS);
  }

  #put(answer: GivenAnswer): void {
    const at = this.all.peek().findIndex(({ requestId }) => requestId === answer.requestId);
    this.all.value = at < 0 ? [...this.all.peek(), answer] : this.all.peek().with(at, answer);
    // A reload loses the request and its reply, so an answer that is being sent is stored as in doubt.
    const status = answer.status === "sending" ? "inDoubt" : answer.status;
    this.#storage.writeLocal(PREFIX + answer.requestId, JSON.stringify({ ...answer, status }));
  }
}
