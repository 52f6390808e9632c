import assert from "node:assert/strict";
import { join } from "node:path";
import * as fc from "fast-check";
import { ADMIN_ARGUMENTS } from "../../src/daemon/admin/arguments.ts";
import { forAll, noise, pick, spoiltAmong } from "./generate.ts";
import { startWatchedLab, startWatchedRelay, watchBridge } from "./watch.ts";
import { exchange, head, MIB, openRaw } from "./wire.ts";

const ARGUMENTS = pick({
  revoke: "a",
  setScopes: { id: "a", scopes: ["sessions.read"] },
  setPaused: true,
  invite: ["sessions.read"],
  codeState: "a",
  attach: { origin: "http://127.0.0.1:1", token: "a" },
  testPush: "a",
  join: { relayUrl: "https://localhost:1", label: "a", token: "a".repeat(43), pin: "a" },
  issueConnector: { name: "a", label: "a" },
  issueDevice: { name: "a", desktops: ["home"] },
  pairStart: { name: "a" },
  pairApprove: { code: "123456", name: "a", by: "a", desktops: ["home"] },
  revokeDevice: "a",
  revokeConnector: "a",
  removeDesktop: { ids: ["home"], simulators: false, dryRun: false },
  audit: { limit: 1 },
}, [...ADMIN_ARGUMENTS.keys()]);

async function sendBadCommands(dir, admin) {
  const socket = join(dir, "admin.sock");
  const own = pick(ARGUMENTS, Object.keys(ARGUMENTS).filter((name) => name in admin));
  const calls = fc.oneof(
    {
      weight: 5,
      arbitrary: spoiltAmong(own).map(({ name, text }) => ({ path: `/${name}`, body: `{"argument":${text}}` })),
    },
    fc.record({ path: fc.constant("/devices"), body: noise }),
  );
  await forAll(calls, 100, async (call) => {
    const { status, body } = await exchange(socket, call);
    assert.deepEqual([status, Object.keys(body)], [400, ["error"]]);
  });
  for (const path of ["/", "/__proto__", "/constructor"]) assert.equal((await exchange(socket, { path })).status, 404);
  using large = openRaw(socket);
  large.write(head("POST", "/devices", { "content-length": MIB + 1 }));
  assert.equal(await large.status(), 413);
}

Deno.test("the bridge's admin socket refuses a bad command, and stores nothing of it", async () => {
  await using lab = await startWatchedLab();
  const { check } = await watchBridge(lab);
  await sendBadCommands(lab.dataDir, lab.admin);
  await check();
});

Deno.test("the relay's admin socket does too", async () => {
  await using lab = await startWatchedRelay();
  await sendBadCommands(lab.dir, lab.admin);
  await lab.check();
});
