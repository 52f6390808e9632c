// Builds the headers and body of a push for the iOS app: the keys that the app reads, within Apple's size limits.
import type { Notice } from "../protocol/objects.ts";
import { jsonBytes, sha256Hex } from "../runtime/bytes.ts";
import { SECOND } from "../runtime/clock.ts";
import { isGoodNews } from "./preferences.ts";
import type { Alert, PushMessage } from "./provider.ts";

const MAX_PAYLOAD_BYTES = 4096;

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
  const bare = { ...brief, ...WITHOUT_PREVIEW[notice.category] };
  return (preview ? [whole, brief, bare] : [bare]).find((alert) => jsonBytes(payloadOf(alert)) <= MAX_PAYLOAD_BYTES);
}

export function apnsRequest(message: PushMessage, topic: string): { headers: Record<string, string>; body: object } {
  const { type, priority, collapseId, suffix, body } = message.kind === "alert"
    ? {
      type: "alert",
      priority: 10,
      collapseId: collapseIdOf(message.alert),
      suffix: "",
      body: payloadOf(message.alert),
    }
    : WIDGET;
  const headers = {
    "apns-id": message.id,
    "apns-topic": topic + suffix,
    "apns-push-type": type,
    "apns-priority": String(priority),
    "apns-expiration": String(Math.floor(message.expiresAt / SECOND)),
    "apns-collapse-id": collapseId,
  };
  return { headers, body };
}

const WIDGET = {
  type: "widgets",
  priority: 5,
  collapseId: "widget-overview",
  suffix: ".push-type.widgets",
  body: { aps: { "content-changed": true } },
};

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
function collapseIdOf({ hostAudience, category, sessionId }: Alert): string {
  const name = `${hostAudience}:${category}:${sessionId}`;
  return `${name.replace(/[^A-Za-z\d.:-]/g, "").slice(0, 51)}:${sha256Hex(name).slice(0, 12)}`;
}
