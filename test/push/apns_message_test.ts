import * as fc from "fast-check";
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { alertOf, apnsRequest } from "../../src/push/apns_message.ts";
import { askNotice, completionNotice, errorNotice } from "../../src/sessions/notices.ts";
import { describeCall } from "../../src/sessions/tool_summary.ts";

const AUDIENCE = `deeppilot:${"a_".repeat(11)}`;
const requestOf = (alert) => apnsRequest({ kind: "alert", alert, id: "id", expiresAt: 0 }, "topic");

function noticesOf(text, sessionId) {
  const subject = { sessionId, title: text, ts: 1 };
  const card = { requestId: crypto.randomUUID(), sessionId };
  return [
    completionNotice(subject, text),
    errorNotice(subject, text),
    askNotice({ ...card, questions: [{ question: text }] }, 1),
    askNotice({ ...card, toolName: text, summary: describeCall(JSON.stringify({ command: text }), 600) }, 1),
  ];
}

Deno.test("whatever the text, a notice fits Apple's limits whole", () => {
  const unit = fc.constantFrom("字", "😀", '"', "\\", "\u0001", "\ud800", "\u2028", "é", "a");
  const text = fc.tuple(fc.string({ unit, minLength: 1 }), fc.nat(900)).map(([piece, times]) => piece.repeat(times));
  fc.assert(
    fc.property(text, fc.string({ unit, maxLength: 60 }), (text, sessionId) => {
      for (const { ts: _, ...notice } of noticesOf(text, sessionId)) {
        const alert = alertOf(notice, AUDIENCE, { preview: true });
        const { headers, body } = requestOf(alert);
        assert.deepEqual(alert, { ...notice, hostAudience: AUDIENCE });
        assert(Buffer.byteLength(JSON.stringify(body)) <= 4096);
        assert.match(headers["apns-collapse-id"], /^[A-Za-z\d.:-]{1,64}$/);
      }
    }),
    { seed: 4, numRuns: 150 },
  );
});

Deno.test("with long ids the command goes first, then the preview, and an id is never truncated", () => {
  const approval = (length) => alertOf(noticesOf("字".repeat(600), "s".repeat(length))[3], AUDIENCE, { preview: true });
  assert.deepEqual([approval(2000).detail, approval(2000).body.length], [undefined, 120]);
  assert.deepEqual([approval(3500).body, approval(3500).sessionId.length], ["Open the app to allow or deny it.", 3500]);
  assert.equal(approval(4000), undefined);
});

Deno.test("without previews, nothing of the text is left", () => {
  for (const notice of noticesOf("secret", "s1")) {
    const alert = alertOf(notice, AUDIENCE, { preview: false });
    assert.doesNotMatch(JSON.stringify([alert, requestOf(alert)]), /secret/);
    assert.equal(alert.notificationId, notice.notificationId);
  }
});

Deno.test("collapse and thread ids differ by host and by session, even where the filter hides the difference", () => {
  const ids = [[AUDIENCE, "s_1"], [AUDIENCE, "s1_"], [AUDIENCE.replace("a_", "_a"), "s_1"]].flatMap(
    ([host, session]) => {
      const { headers, body } = requestOf(alertOf(noticesOf("x", session)[0], host, { preview: true }));
      return [headers["apns-collapse-id"], body.aps["thread-id"]];
    },
  );
  assert.equal(new Set(ids).size, 6);
});
