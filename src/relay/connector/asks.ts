// Shows DSH's open asks (approvals and questions that wait for a person) to the relay, and passes a phone's decision
// back to DSH. The relay forgets an ask that is not repeated, so each is announced again on a timer. Nothing here
// answers an ask without a person's decision.
import { isHostError } from "../../host/errors.ts";
import type { Answer } from "../../host/host.ts";
import { AUDIT_REFUSALS } from "../../protocol/audit_refusals.ts";
import type { Card, PendingQuestion } from "../../protocol/objects.ts";
import { sha256 } from "../../runtime/bytes.ts";
import { type Clock, every, SECOND } from "../../runtime/clock.ts";
import { messageOf } from "../../runtime/text.ts";
import { approvalFacts } from "../../sessions/audit_facts.ts";
import type { Change } from "../../sessions/changes.ts";
import type { Sessions } from "../../sessions/sessions.ts";
import { describeCall } from "../../sessions/tool_summary.ts";
import type { Audit, AuditedAction } from "../../store/audit/audit.ts";
import { AuditError } from "../../store/audit/entry.ts";
import type { Decision, ErrorCode, Fields, SettledBy, Topic } from "../wire.ts";
import { runAudited } from "./audited.ts";
import type { RelayConnection } from "./link.ts";

/** How long the reference relay keeps an ask by default. Our relay gives its own time in its `welcome`. */
const DEFAULT_TTL_SECONDS = 120;
const ANNOUNCEMENTS_PER_TTL = 4;

interface RelayedAsksOptions {
  sessions: Sessions;
  audit: Audit;
  deviceId: string;
  isAllowed(sessionId: string): boolean;
  clock: Clock;
}

interface RelayedAsk {
  card: Card;
  /**
   * `hidden`: its session is not shared, or not yet known to be a shared one's subagent.
   * `handedBack`: a phone has cancelled it, which leaves it to the desktop.
   */
  state: "hidden" | "open" | "answering" | "handedBack";
}

export class RelayedAsks {
  readonly #options: RelayedAsksOptions;
  /** By ask id. */
  readonly #asks = new Map<string, RelayedAsk>();
  #connection: RelayConnection | undefined;

  constructor(options: RelayedAsksOptions) {
    this.#options = options;
  }

  attach(connection: RelayConnection): void {
    this.#connection = connection;
    const announceAll = () => this.#asks.keys().forEach((askId) => this.#announce(askId));
    announceAll();
    const ttlMs = Math.max(SECOND, Math.min(this.#ttlMs, DEFAULT_TTL_SECONDS * SECOND));
    connection.ended.addEventListener("abort", every(this.#options.clock, ttlMs / ANNOUNCEMENTS_PER_TTL, announceAll));
  }

  accept(change: Change): void {
    const { sessions, deviceId } = this.#options;
    if (change.type === "ask") {
      // One relay serves many desktops, and an ask's id must never come to mean another command. So the id is a hash of
      // the desktop's id and the card, without the card's details, which can differ after a restart.
      const card = { ...change.card, details: undefined, bySubagent: undefined };
      const askId = `ask-${sha256(JSON.stringify([deviceId, card])).slice(0, 22)}`;
      this.#asks.set(askId, { card: change.card, state: "hidden" });
      this.#announce(askId);
    } else if (change.type === "settled") {
      for (const [askId, { card, state }] of this.#asks) {
        // While a phone's answer is on its way to DSH, only its result tells who answered first, so `decide` settles
        // the ask.
        if (card.requestId === change.requestId && state !== "answering") {
          this.#settle(askId, sessions.isConnected ? "desktop" : "link_lost");
        }
      }
    }
  }

  async decide(askId: string, { decision, answers = [] }: Decision): Promise<void> {
    const { sessions, audit } = this.#options;
    const ask = this.#asks.get(askId);
    if (ask?.state === "answering") return;
    if (ask?.state !== "open") {
      return this.#send("approval.settled", { askId, by: ask?.state === "handedBack" ? "cancelled" : "desktop" });
    }
    const { card } = ask;
    if (decision === "cancelled") {
      ask.state = "handedBack";
      return this.#send("approval.settled", { askId, by: "cancelled" });
    }
    ask.state = "answering";
    try {
      const reply = "questions" in card ? { answers: withSkips(card, answers) } : { allow: decision === "approved" };
      await runAudited(audit, actionOf(card, decision), () => sessions.asks.answer(card.requestId, reply));
      this.#settle(askId, "phone");
    } catch (error) {
      if (this.#asks.get(askId) !== ask) return;
      ask.state = "open";
      const refusedAs = isHostError(error, "invalid") ? "bad_args" : "gateway_internal";
      const refused = error instanceof AuditError ? AUDIT_REFUSALS[error.reason] : messageOf(error);
      if (sessions.asks.cardOf(card.requestId)) this.#announce(askId, { refused, refusedAs });
      else this.#settle(askId, isHostError(error, "not-found") ? "desktop" : "link_lost");
    }
  }

  get #ttlMs(): number {
    return (this.#connection?.askTtlSeconds ?? DEFAULT_TTL_SECONDS) * SECOND;
  }

  #announce(askId: string, more?: { refused: string; refusedAs: ErrorCode }): void {
    const { sessions, isAllowed, clock } = this.#options;
    const relayed = this.#asks.get(askId);
    if (relayed?.state === "hidden" && isAllowed(relayed.card.sessionId)) relayed.state = "open";
    if (relayed?.state !== "open") return;
    const { card } = relayed;
    const deadline = clock.now() + this.#ttlMs;
    const common = { askId, sessionId: card.sessionId, deadline, confirmsDecision: true, ...more };
    if ("questions" in card) return this.#send("question.ask", { ...common, questions: card.questions, wait: null });
    const ask = sessions.asks.askOf(card.requestId);
    const { callId = null, reason = null } = ask && "toolName" in ask ? ask : {};
    const { toolName, toolArguments, summary } = card;
    // The app shows only `displayReason`, and DSH's reason does not name the command. So the text starts with the whole
    // command.
    const command = toolArguments ? describeCall(toolArguments, Infinity, toolName) : summary;
    const shown = [...new Set([command, reason])].filter(Boolean).join("\n\n");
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
    const { state } = this.#asks.get(askId) ?? {};
    if (state !== "hidden" && state !== "handedBack") this.#send("approval.settled", { askId, by });
    this.#asks.delete(askId);
  }

  #send(topic: Topic, payload: Fields): void {
    this.#connection?.send({ t: "evt", topic, payload });
  }
}

function actionOf(card: Card, decision: Decision["decision"]): AuditedAction {
  if ("questions" in card) return { action: "answer", sessionId: card.sessionId };
  return decision === "approved"
    ? { action: "allow", kind: "grants", ...approvalFacts(card) }
    : { action: "deny", isNeverBlocked: true, ...approvalFacts(card) };
}

/** In this protocol a question that is left out is skipped, where DSH wants an empty answer for it. */
function withSkips({ questions }: PendingQuestion, answers: Answer[]): Answer[] {
  const skipped = questions.filter((question) => !answers.some(({ id }) => id === question.id));
  return [...answers, ...skipped.map(({ id }) => ({ id, selected: [] }))];
}
