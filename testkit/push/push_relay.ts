// A fake of the push relay, the server that passes pushes on to Apple. The real one's source is not public, so this
// follows what the DeepPilot plugin sends and expects.
import assert from "node:assert/strict";
import { startFakeHttpsServer } from "./https_server.ts";
import { activityFault } from "./live_activity.ts";

export const ENROLL_KEY = "the-app's-enrol-key";
const FIELDS = [
  "soundEnabled",
  "notificationId",
  "category",
  "sessionId",
  "title",
  "body",
  "hostAudience",
  "toolName",
  "detail",
];

/** Disposal fails if the push for a Live Activity broke a rule, unless the test has taken it out of `violations`. */
export async function startPushRelay(now = Date.now) {
  const violations = [];
  function isWellFormed({ kind, ...fields }) {
    if (kind !== "liveactivity") return Object.keys(fields).every((field) => FIELDS.includes(field));
    const fault = activityFault(fields, now());
    if (fault) violations.push(fault);
    return !fault;
  }
  /** The credentials that the relay accepts. */
  const issued = new Set();
  const server = await startFakeHttpsServer({ http2: false }, (call) => {
    const { clientId, enrollKey, deviceToken, environment, notification } = call.body = JSON.parse(call.bytes);
    if (call.path === "/v1/enroll") {
      if (!/^u_[\w-]{22}$/.test(clientId)) return { status: 400 };
      if (enrollKey !== ENROLL_KEY) return { status: 403 };
      const token = `rl_${crypto.randomUUID()}`;
      issued.add(token);
      return { status: 200, body: { token } };
    }
    if (call.path !== "/v1/push") return { status: 404 };
    if (!issued.has(/^Bearer (.+)/.exec(call.headers.authorization)?.[1])) return { status: 401 };
    const isValid = /^[\da-f]+$/.test(deviceToken) && ["development", "production"].includes(environment) &&
      isWellFormed(notification);
    call.accepted = isValid;
    return isValid ? { status: 200, body: { outcome: "sent" } } : { status: 400 };
  });
  return {
    ...server,
    issued,
    violations,
    paths: () => server.calls.map(({ path }) => path),
    [Symbol.dispose]() {
      server.close();
      assert.deepEqual(violations, []);
    },
  };
}
