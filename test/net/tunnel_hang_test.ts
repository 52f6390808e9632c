import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { ANSWER_WAIT_MS, CHECK_MS } from "../../src/net/tunnel/watch.ts";
import { openTunnel } from "../../testkit/bridge/tunnel_lab.ts";
import { eventually, Inbox } from "../../testkit/inbox.ts";
import { startFakeHttpsServer } from "../../testkit/push/https_server.ts";

const BRIDGE = { status: 200, body: { protocolVersion: 2 } };

/** `edge` stands for the public address, and `ready` for cloudflared's own port. A `status` of 0 means silence. */
async function openWatched(parts, program) {
  const replies = { edge: BRIDGE, ready: { status: 200 } };
  const edge = await startFakeHttpsServer({ http2: false }, () => replies.edge);
  parts.defer(edge.close);
  const unanswered = new Inbox();
  const ready = createServer(({ url }, response) => {
    if (replies.ready.status) response.writeHead(url === "/ready" ? replies.ready.status : 404).end();
    else unanswered.put(url);
  });
  await once(parts.use(ready).listen(0, "127.0.0.1"), "listening");
  const lab = parts.use(await openTunnel(program, {}, edge.cert));
  async function comeUp() {
    const run = await lab.standIn.next();
    if (program === "cloudflared") await run.play("metrics", ready.address().port);
    await run.play("up", edge.url);
    await lab.connected();
    return run;
  }
  /** Starts the check that has to end the run, and starts the next run. */
  async function expectRestart(run, cause, meanwhile = () => {}) {
    assert.deepEqual(run.signals, []);
    lab.time.tick(CHECK_MS);
    await meanwhile();
    await eventually(() => /started again/.test(lab.tunnel.status().error));
    assert.match(lab.warnings.at(-1), cause);
    await run.gone;
    lab.time.tick(2000);
    return await comeUp();
  }
  return { ...lab, replies, edge, unanswered, comeUp, expectRestart, error: () => lab.tunnel.status().error };
}

Deno.test("a cloudflared that stops answering is reported, and then restarted", async () => {
  await using parts = new AsyncDisposableStack();
  const lab = await openWatched(parts, "cloudflared");
  const run = await lab.comeUp();
  lab.replies.ready = { status: 0 };
  const timeOut = () => lab.unanswered.take(() => true).then(() => lab.time.tick(ANSWER_WAIT_MS));
  await lab.check(1, timeOut);
  assert.equal(lab.error(), undefined);
  await lab.check(2, timeOut);
  assert.equal(lab.error(), "cloudflared does not answer.");
  await lab.expectRestart(run, /^cloudflared does not answer/, timeOut);
});

Deno.test("a quick tunnel keeps its address through all that a restart would not mend", async () => {
  await using parts = new AsyncDisposableStack();
  const lab = await openWatched(parts, "cloudflared");
  const run = await lab.comeUp();
  async function during(count, replies, error) {
    Object.assign(lab.replies, { edge: BRIDGE, ready: { status: 200 } }, replies);
    await lab.check(count);
    assert.match(lab.error() ?? "", error);
  }
  // This computer has never got through, so a filter on its own network may be answering.
  await during(11, { edge: { status: 503 } }, /^$/);
  await during(1, {}, /^$/);
  await during(11, { edge: { status: 429 } }, /^$/);
  await during(11, { ready: { status: 503 }, edge: { status: 530 } }, /has no connection/);
  await during(1, {}, /^$/);
  await during(9, { edge: { status: 530 } }, /no longer leads .* \(HTTP 530\)/);
  await during(1, {}, /^$/);
  lab.edge.close();
  await during(11, {}, /^$/);
  await run.play("lost");
  await lab.connected(false);
  await during(11, {}, /keeps trying/);
  assert.deepEqual([run.signals, lab.standIn.runs.length, lab.tunnel.url.origin], [[], 1, lab.edge.url]);
});

Deno.test("a quick tunnel that says it is connected, but has long passed nothing, is replaced", async () => {
  await using parts = new AsyncDisposableStack();
  const lab = await openWatched(parts, "cloudflared");
  const run = await lab.comeUp();
  await lab.check();
  await lab.edge.next();
  lab.replies.edge = { status: 0 };
  const timeOut = () => lab.edge.next().then(() => lab.time.tick(ANSWER_WAIT_MS));
  await lab.check(9, timeOut);
  await lab.expectRestart(run, /no longer leads .* \(no answer\)/, timeOut);
});

Deno.test("a Funnel that has gone is restarted once, and stays reported if that does not help", async () => {
  await using parts = new AsyncDisposableStack();
  const lab = await openWatched(parts, "tailscale");
  const run = await lab.comeUp();
  await lab.check();
  lab.edge.close();
  await lab.check(3);
  const second = await lab.expectRestart(run, /^tailscale runs, but .* no longer leads/);
  await lab.check(11);
  assert.match(lab.error(), /no longer leads/);
  assert.deepEqual(second.signals, []);
});

Deno.test("a program that never comes up is restarted, unless it waits for the user", async () => {
  await using parts = new AsyncDisposableStack();
  const lab = await openWatched(parts, "tailscale");
  const run = await lab.standIn.next();
  await run.play("waitsForEnabling");
  await lab.tunnel.settled();
  await lab.check(11);
  assert.match(lab.error(), /Enable it at/);
  await run.play("enabled");
  await eventually(() => lab.check().then(() => /opens no tunnel/.test(lab.error())));
  await lab.check();
  await lab.expectRestart(run, /^tailscale runs, but opens no tunnel/);
});
