// The part of `bridge status` that says which sessions are at work, and which approvals and questions wait.
import type { Card } from "../../protocol/objects.ts";
import { oneLine } from "../../runtime/text.ts";
import type { Sessions } from "../../sessions/sessions.ts";
import type { Activity } from "./api.ts";

const MAX_SUMMARY_LENGTH = 200;

export function activityOf({ catalog, asks }: Sessions): Activity {
  // Archiving a session stops nothing.
  const running = [...catalog.list(), ...catalog.listArchived()]
    .filter(({ id, status }) => status === "running" || catalog.hasBackgroundWork(id))
    .map(({ id, title, status, activity, background }) => ({
      sessionId: id,
      title,
      inTurn: status === "running",
      toolCall: activity ?? null,
      jobs: background?.jobs ?? 0,
      subagents: background?.subagents ?? 0,
    }));
  const waiting = asks.cards().map((card) => ({
    requestId: card.requestId,
    sessionId: card.sessionId,
    title: catalog.titleOf(card.sessionId),
    ...describe(card),
  }));
  return { running, waiting };
}

function describe(card: Card): Pick<Activity["waiting"][number], "kind" | "summary"> {
  const [kind, text] = "questions" in card
    ? ["question" as const, card.questions.map(({ question }) => question).join(" ")]
    : ["approval" as const, `${card.toolName}: ${card.summary}`];
  return { kind, summary: oneLine(text, MAX_SUMMARY_LENGTH) };
}
