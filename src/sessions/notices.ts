// Writes notices: the short texts that tell a person that a turn has finished or failed, or that an approval or a
// question waits. They go to connected phones, and may also become push notifications.
import type { Token } from "marked";
import type { Goal } from "../protocol/goals.ts";
import type { Card, Notice } from "../protocol/objects.ts";
import { type MarkdownToken, parseMarkdown } from "../runtime/markdown.ts";
import { oneLine } from "../runtime/text.ts";
import { plainTex } from "./plain_tex.ts";

const BODY_LENGTH = 120;
/** Only the end of a reply is quoted, and parsing all of a long one would hold up other sessions' tokens. */
const PARSED_LENGTH = 4000;

interface Subject {
  sessionId: string;
  /** The session's title, which may be empty. */
  title: string;
  ts: number;
}

export function completionNotice(subject: Subject, reply: string): Notice {
  const body = quoteOf(reply) || "The turn is complete.";
  return notice(subject, { notificationId: freshId(), category: "turn.completed", title: "Finished", body });
}

export function errorNotice(subject: Subject, error: string): Notice {
  return notice(subject, { notificationId: freshId(), category: "session.error", title: "Failed", body: error });
}

/** For a goal that is complete or blocked. DeepPilot has no category for the second, and its apps show any error. */
export function goalNotice(subject: Subject, { id, phase, objective, blockedReason }: Goal): Notice {
  if (phase === "complete") {
    const notificationId = `goal-${id}:${subject.sessionId}`;
    return notice(subject, { notificationId, category: "goal.completed", title: "Goal complete", body: objective });
  }
  const body = blockedReason?.message || objective;
  return notice(subject, { notificationId: freshId(), category: "session.error", title: "Goal blocked", body });
}

/** The end of a reply as one short line of plain text. */
export function quoteOf(reply: string): string {
  return oneLine(lastParagraph(reply) ?? "", BODY_LENGTH);
}

/** The notice has no session title, since a device may get it without being allowed to read sessions. */
export function askNotice(card: Card, ts: number): Notice {
  const subject = { sessionId: card.sessionId, title: "", ts };
  const notificationId = noticeIdOf(card);
  if ("questions" in card) {
    const body = paragraphs(card.questions[0]?.question.slice(0, PARSED_LENGTH) ?? "").join(" ") ||
      "DSH has a question.";
    return notice(subject, { notificationId, category: "question.asked", title: "Question", body });
  }
  // A command is not Markdown: taking out its asterisks would change what it says.
  const body = `${card.toolName}: ${card.summary}`;
  return {
    ...notice(subject, { notificationId, category: "approval.required", title: "Approval needed", body }),
    toolName: oneLine(card.toolName, 80),
    detail: card.summary,
  };
}

/** Whether the notice is about an approval or a question. */
export function isAsk({ category }: Pick<Notice, "category">): boolean {
  return category === "approval.required" || category === "question.asked";
}

/** The iOS app reads the request id out of an approval's notification id, to answer from the notification. */
function noticeIdOf(card: Card): string {
  return "questions" in card ? card.requestId : `apr-${card.requestId}`;
}

export function requestIdIn({ category, notificationId }: Pick<Notice, "category" | "notificationId">): string {
  return category === "approval.required" ? notificationId.replace(/^apr-/, "") : notificationId;
}

function freshId(): string {
  return `n-${crypto.randomUUID()}`;
}

function notice({ sessionId, title, ts }: Subject, fields: Omit<Notice, "sessionId" | "ts">): Notice {
  const heading = oneLine(title ? `${fields.title}: ${title}` : fields.title, BODY_LENGTH);
  return { ...fields, sessionId, title: heading, body: oneLine(fields.body, BODY_LENGTH), ts };
}

function lastParagraph(markdown: string): string | undefined {
  const end = markdown.replaceAll("\r\n", "\n").trimEnd();
  const start = end.length > PARSED_LENGTH ? end.indexOf("\n\n", end.length - PARSED_LENGTH) : 0;
  // With no break near the end, the last paragraph is a long one, and its beginning is what is quoted.
  const from = start >= 0 ? start : Math.max(0, end.lastIndexOf("\n\n"));
  return paragraphs(end.slice(from, from + PARSED_LENGTH)).at(-1);
}

/** Footnotes are left out: they come last, but the paragraph before them is the one that concludes. */
function paragraphs(markdown: string): string[] {
  const { tokens } = parseMarkdown(markdown);
  const labels = new Set(tokens.flatMap((token) => token.type === "footnote" ? token.label : []));
  try {
    return tokens.map((token) => plain(token, labels).trim()).filter(Boolean);
  } catch {
    return [markdown]; // nested deeper than the stack goes
  }
}

function plain(token: MarkdownToken, labels: Set<string>): string {
  const inside = ({ tokens }: { tokens?: Token[] }) => tokens?.map((it) => plain(it as MarkdownToken, labels)).join("");
  switch (token.type) {
    case "list":
      return token.items.map((item) => inside(item)?.trim()).join("; ");
    case "table":
      return [token.header, ...token.rows].flat().map(inside).join(" ");
    case "br":
    case "space":
      return " ";
    case "formula":
      return token.isDisplay ? ` ${plainTex(token.text)} ` : plainTex(token.text);
    case "footnote":
      return "";
    case "footnoteMark":
      return labels.has(token.label) ? "" : token.raw;
    default:
      return ("tokens" in token && inside(token)) || ("text" in token ? token.text : "");
  }
}
