// The web app's client, outside a browser, against whole bridges.
import assert from "node:assert/strict";
import { BridgeClient } from "../../src/client/client.ts";
import { parseInvitation } from "../../src/client/invitation.ts";
import { identityFor, redeem } from "../../src/client/pairing.ts";
import { SCOPES } from "../../src/protocol/constants.ts";
import { startLab } from "../../testkit/bridge/lab.ts";
import { fakeClock } from "../../testkit/clock.ts";
import { eventually } from "../../testkit/inbox.ts";
import { startStallingLink } from "../../testkit/net/stalling_link.ts";

async function connectTo(lab, options) {
  const origin = lab.localUrl;
  const invitation = parseInvitation((await lab.admin.invite(SCOPES)).webUrl);
  const identity = await identityFor(origin, invitation, { deviceName: "Script", earlier: [] });
  await redeem(origin, invitation.code, identity);
  const [frames, statuses] = [[], []];
  const listeners = { onFrame: (frame) => frames.push(frame), onStatus: (status) => statuses.push(status) };
  const client = new BridgeClient({ origin, identity, ...listeners, ...options });
  const becomes = (status) => eventually(() => statuses.at(-1) === status);
  client.connect();
  await becomes("online");
  return { client, identity, frames, statuses, becomes, [Symbol.dispose]: () => client.disconnect() };
}

Deno.test("two clients in one program keep their own bridge, key, cursor and status", async () => {
  await using desk = await startLab();
  await using laptop = await startLab();
  using first = await connectTo(desk);
  using second = await connectTo(laptop);
  const clientSendId = `${first.client.now()}-${crypto.randomUUID()}`;
  const receipt = await first.client.request("c2s.session.sendPrompt", { sessionId: "s1", text: "Go", clientSendId });
  assert.partialDeepStrictEqual(receipt, { clientSendId, status: "accepted" });
  assert.deepEqual([desk, laptop].map(({ dsh }) => dsh.prompts.length), [1, 0]);

  second.client.disconnect();
  await assert.rejects(second.client.request("c2s.sessions.list", {}), { code: "offline", isUncertain: false });
  laptop.dsh.askQuestion("s1", "e1");
  second.client.wake();
  await eventually(() => second.frames.some(({ type }) => type === "s2c.resume.done"));
  const questionsOf = ({ frames }) => frames.filter(({ type }) => type === "s2c.pending.question").length;
  assert.deepEqual([first, second].map(questionsOf), [0, 1]);

  await desk.admin.revoke(first.identity.deviceId);
  await first.becomes("revoked");
  assert.equal((await second.client.request("c2s.pending.list", {})).questions.length, 1);
  await assert.rejects(second.client.request("c2s.session.rename", { sessionId: "s1", title: " " }), {
    code: "E_PROTOCOL",
  });
});

Deno.test("a silent link gets a minute for a large reply, unless a tap waits behind it", async () => {
  await using lab = await startLab();
  using link = await startStallingLink(lab.localUrl);
  const clock = fakeClock();
  using phone = await connectTo(lab, { origin: link.url, clock });
  const { client, statuses } = phone;
  link.stall();
  const listed = client.request("c2s.sessions.list", {});
  const clientSendId = `${client.now()}-${crypto.randomUUID()}`;
  client.request("c2s.session.delivery", { sessionId: "s1", clientSendId }).catch(() => {});
  clock.tick(60_000);
  assert.equal(statuses.at(-1), "online");
  client.request("c2s.session.cancel", { sessionId: "s1" }).catch(() => {});
  clock.tick(9000);
  await assert.rejects(listed, { code: "lost", isUncertain: true });
});
