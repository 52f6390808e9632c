// Tracks the asks, which are the approvals and questions with which DSH waits for a person. It makes a card of each for
// the phones, and sends answers to DSH. Only a person's answer is ever sent.
import { HostError, isHostError } from "../host/errors.ts";
import type { Answer, AskResult, Host, HostAsk } from "../host/host.ts";
import type { ApprovalOutcome, Card, PendingApproval, PendingQuestion } from "../protocol/objects.ts";
import { setNewest } from "../runtime/maps.ts";
import { SerialQueue } from "../runtime/serial_queue.ts";
import { messageOf } from "../runtime/text.ts";
import { answerable, normalizeAnswers } from "./answers.ts";
import { approvalCard, loggedOutcome, truncateCard } from "./approvals.ts";
import { type ApprovalFacts, approvalFacts } from "./audit_facts.ts";
import { PAGE_BYTES, ROW_BYTES, truncateJson } from "./truncate.ts";

/** How many settled approvals are remembered, so that a phone can still ask for their outcome. */
const MAX_SETTLED = 1024;

interface OpenAsk {
  ask: HostAsk;
  /** Unset until the call behind an approval has been looked up: nobody should approve what they cannot see. */
  card?: Card;
  lookup?: Promise<void>;
  /** The answers that are on their way to DSH, one after the other. */
  answering: SerialQueue;
}

interface AsksOptions {
  /** Throws while DSH is down. */
  host(): Host;
  /** The session in which the asks of `sessionId` are shown. For a subagent, that is the session that it works for. */
  ownerOf(sessionId: string): string;
  folderOf(sessionId: string): string | undefined;
  argumentsOf(sessionId: string, callId: string): string | Promise<string | undefined>;
  onOpen(card: Card): void;
  onSettled(card: Card): void;
}

export class Asks {
  readonly #options: AsksOptions;
  /** By request id. */
  readonly #open = new Map<string, OpenAsk>();
  /** By request id, oldest first. */
  readonly #settled = new Map<string, { ask: HostAsk; facts: Partial<ApprovalFacts> }>();

  constructor(options: AsksOptions) {
    this.#options = options;
  }

  add(ask: HostAsk): void {
    const requestId = requestIdOf(ask);
    if (this.#open.has(requestId)) return;
    const open: OpenAsk = { ask, answering: new SerialQueue() };
    this.#open.set(requestId, open);
    const show = (card: Card) => {
      if (this.#open.get(requestId) !== open) return;
      open.card = card;
      this.#options.onOpen(card);
    };
    const card = this.#cardOf(ask);
    if (card instanceof Promise) open.lookup = card.then(show);
    else show(card);
  }

  /** Closes the asks whose event ids pass `test`. */
  settle(test: (eventId: string) => boolean): void {
    for (const [requestId, { ask, card }] of this.#open) {
      if (!test(ask.eventId)) continue;
      this.#open.delete(requestId);
      if ("toolName" in ask) {
        // Only the card's summary is kept, since a whole command can be very long.
        const command = card && "toolName" in card && approvalFacts(card).command ? card.summary : undefined;
        const facts = { sessionId: card?.sessionId ?? ask.sessionId, tool: ask.toolName, command };
        setNewest(this.#settled, requestId, { ask, facts }, MAX_SETTLED);
      }
      if (card) this.#options.onSettled(card);
    }
  }

  askOf(requestId: string): HostAsk | undefined {
    return this.#open.get(requestId)?.ask;
  }

  cardOf(requestId: string): Card | undefined {
    return this.#open.get(requestId)?.card;
  }

  /** For an ask that has no card yet: resolves once it has. */
  lookupOf(requestId: string): Promise<void> | undefined {
    const open = this.#open.get(requestId);
    return open?.card ? undefined : open?.lookup;
  }

  /** What the audit records of an approval. Less is known of one that is settled, or has no card yet. */
  factsOf(requestId: string): Partial<ApprovalFacts> {
    const { ask, card } = this.#open.get(requestId) ?? {};
    if (card && "toolName" in card) return approvalFacts(card);
    if (ask && "toolName" in ask) return { sessionId: this.#options.ownerOf(ask.sessionId), tool: ask.toolName };
    return this.#settled.get(requestId)?.facts ?? {};
  }

  cards(): Card[] {
    return [...this.#open.values()].flatMap(({ card }) => card ?? []);
  }

  /** Resolves once every ask that is open now has its card. */
  async lookedUp(): Promise<void> {
    await Promise.all([...this.#open.values()].map(({ lookup }) => lookup));
  }

  /** Every open card, with the questions as `adapt` gives them. If there are many large ones, they share the page budget. */
  snapshot(adapt = (card: PendingQuestion) => card): { approvals: PendingApproval[]; questions: PendingQuestion[] } {
    const cards = this.cards().map((card) => "questions" in card ? adapt(card) : card);
    const truncated = cards.map((card) =>
      truncateCard(card, Math.min(ROW_BYTES, Math.floor(PAGE_BYTES / cards.length)))
    );
    return {
      approvals: truncated.filter((card) => "toolName" in card),
      questions: truncated.filter((card) => "questions" in card),
    };
  }

  /** What has become of an ask, whoever answered it. An answer that is on its way to DSH is waited for. */
  async outcomeOf(requestId: string): Promise<ApprovalOutcome> {
    const host = this.#options.host();
    await this.#open.get(requestId)?.answering.settled();
    const ask = this.askOf(requestId) ?? this.#settled.get(requestId)?.ask;
    const callId = ask && this.#ownCallId(ask);
    // A DSH that hangs may hold an answer that it has not confirmed. So before saying "pending", make a call to see
    // that DSH responds.
    if (ask && !callId) await host.page({ sessionId: ask.sessionId, maxMessages: 1 });
    const logged = ask && callId ? await loggedOutcome(host, ask.sessionId, callId) : undefined;
    return logged ?? (this.#open.has(requestId) ? "pending" : "unknown");
  }

  /** The first answer wins. Any later one fails with `not-found`. */
  async answer(requestId: string, reply: { allow: boolean } | { answers: Answer[] }): Promise<void> {
    const host = this.#options.host();
    const open = this.#open.get(requestId);
    if (!open) throw notPending();
    await open.answering.run(async () => {
      if (this.#open.get(requestId) !== open) throw notPending();
      const { eventId } = open.ask;
      const result = resultOf(open.ask, reply);
      try {
        await host.answer(eventId, result);
      } catch (error) {
        if (isHostError(error, "not-found")) this.settle((id) => id === eventId);
        if (!isHostError(error, "uncertain")) throw error;
        throw new HostError("uncertain", `It is not known yet whether your answer counted. ${messageOf(error)}`);
      }
      this.settle((id) => id === eventId);
    });
  }

  /**
   * The call id by which an approval's outcome can be looked up in the log. Some providers repeat call ids, and the
   * lookup finds only the newest, so this is undefined for an older approval with the same id.
   */
  #ownCallId(ask: HostAsk): string | undefined {
    if (!("callId" in ask)) return undefined;
    const oldestFirst = [...this.#settled.values(), ...this.#open.values()].map(({ ask }) => ask);
    const isSameCall = (other: HostAsk) =>
      other.sessionId === ask.sessionId && "callId" in other && other.callId === ask.callId;
    return oldestFirst.findLast(isSameCall) === ask ? ask.callId : undefined;
  }

  #cardOf(ask: HostAsk): Card | Promise<Card> {
    const { ownerOf, folderOf, argumentsOf } = this.#options;
    const sessionId = ownerOf(ask.sessionId);
    const about = {
      requestId: requestIdOf(ask),
      sessionId,
      ...sessionId !== ask.sessionId && { bySubagent: true } as const,
    };
    if ("questions" in ask) return truncateJson({ ...about, questions: answerable(ask.questions) });
    const card = (json?: string) => approvalCard({ ...ask, ...about }, json, folderOf(ask.sessionId));
    const json = ask.callId ? argumentsOf(ask.sessionId, ask.callId) : undefined;
    return json instanceof Promise ? json.then(card) : card(json);
  }
}

function notPending(): HostError {
  return new HostError("not-found", "No such request is waiting; it may have been answered already");
}

function resultOf(ask: HostAsk, reply: { allow: boolean } | { answers: Answer[] }): AskResult {
  if ("toolName" in ask && "allow" in reply) return reply.allow ? "allowed-once" : "rejected";
  if ("questions" in ask && "answers" in reply) return { answers: normalizeAnswers(ask.questions, reply.answers) };
  throw notPending();
}

/** Made from DSH's own id, so that a card can still be answered after the bridge restarts. */
function requestIdOf(ask: HostAsk): string {
  return "questions" in ask ? `q-${ask.eventId}` : ask.eventId;
}
