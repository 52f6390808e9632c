// Builds the headers and body of a push for the iOS app: the keys that the app reads, within Apple's size limits.
import type { Notice } from "../protocol/objects.ts";
import { pairedDeviceIn, PAIRING_BODY } from "../protocol/pairing_notice.ts";
import { jsonBytes, sha256Hex } from "../runtime/bytes.ts";
import { MINUTE, SECOND } from "../runtime/clock.ts";
import { isGoodNews } from "./preferences.ts";
import type { Alert, PushMessage } from "./provider.ts";
import { subjectOf } from "./subject.ts";

const MAX_PAYLOAD_BYTES = 4096;
/** How long a Live Activity that has ended stays on the lock screen. */
const DISMISS_AFTER_MS = 5 * MINUTE;

const WITHOUT_PREVIEW: Record<Notice["category"], { title: string; body: string }> = {
  "turn.completed": { title: "Finished", body: "Open the app to read the reply." },
  "goal.completed": { title: "Goal complete", body: "Open the app to see the result." },
  "session.error": { title: "Failed", body: "Open the app to see what went wrong." },
  "approval.required": { title: "Approval needed", body: "Open the app to allow or deny it." },
  "question.asked": { title: "Question", body: "Open the app to answer." },
};

/**
 * The fullest form of a notice that fits an APNs payload, whether sent directly or through the push relay. A command
 * that does not fit is left out rather than truncated further, since it can be approved from the notification.
 * Undefined if the ids alone are too long.
 */
export function alertOf(notice: Notice, hostAudience: string, { preview }: { preview: boolean }): Alert | undefined {
  const { ts: _, ...whole } = { ...notice, hostAudience };
  const { toolName: _toolName, detail: _detail, ...brief } = whole;
  const bare = {
    ...brief,
    ...pairedDeviceIn(notice) ? { body: `${PAIRING_BODY}.` } : WITHOUT_PREVIEW[notice.category],
  };
  return (preview ? [whole, brief, bare] : [bare]).find((alert) => jsonBytes(payloadOf(alert)) <= MAX_PAYLOAD_BYTES);
}

export function apnsRequest(message: PushMessage, topic: string): { headers: Record<string, string>; body: object } {
  const { type, priority, collapseId, body } = partsOf(message);
  const headers = {
    "apns-id": message.id,
    "apns-topic": type === "alert" ? topic : `${topic}.push-type.${type}`,
    "apns-push-type": type,
    "apns-priority": String(priority),
    "apns-expiration": String(unixSeconds(message.expiresAt)),
    ...collapseId && { "apns-collapse-id": collapseId },
  };
  return { headers, body };
}

/** What the push relay takes in place of a request to APNs. It builds that request itself. */
export function relayNotification(message: PushMessage): object {
  if (message.kind === "alert") return message.alert;
  if (message.kind === "widget") return { kind: "widget" };
  return {
    kind: "liveactivity",
    event: message.event,
    timestamp: unixSeconds(message.at),
    contentState: message.state,
  };
}

function partsOf(message: PushMessage): { type: string; priority: number; collapseId?: string; body: object } {
  switch (message.kind) {
    case "alert":
      return { type: "alert", priority: 10, collapseId: collapseIdOf(message.alert), body: payloadOf(message.alert) };
    case "widget":
      return {
        type: "widgets",
        priority: 5,
        collapseId: "widget-overview",
        body: { aps: { "content-changed": true } },
      };
    case "liveActivity": {
      const { event, state, at, expiresAt } = message;
      const date = event === "end"
        ? { "dismissal-date": unixSeconds(at + DISMISS_AFTER_MS) }
        : { "stale-date": unixSeconds(expiresAt) };
      const aps = { timestamp: unixSeconds(at), event, "content-state": state, ...date };
      // iOS allows only so many pushes of priority 10 in an hour.
      return { type: "liveactivity", priority: event === "end" ? 10 : 5, body: { aps } };
    }
  }
}

function unixSeconds(ms: number): number {
  return Math.floor(ms / SECOND);
}

function payloadOf({ title, body, category, soundEnabled, ...rest }: Alert): object {
  const aps = {
    alert: { title, body },
    ...soundEnabled !== false && { sound: "default" },
    category,
    "mutable-content": 1,
    "thread-id": sha256Hex(`${rest.hostAudience}:${rest.sessionId}`),
    ...!isGoodNews({ category }) && { "interruption-level": "time-sensitive" },
  };
  return { aps, kind: category, ...rest };
}

/**
 * On the phone, a notification replaces the last one with the same collapse id. Apple allows 64 bytes, so the name is
 * filtered and truncated, and a digest keeps apart the names that this would make equal.
 */
function collapseIdOf(alert: Alert): string {
  const name = `${alert.hostAudience}:${subjectOf(alert)}`;
  return `${name.replace(/[^A-Za-z\d.:-]/g, "").slice(0, 51)}:${sha256Hex(name).slice(0, 12)}`;
}
