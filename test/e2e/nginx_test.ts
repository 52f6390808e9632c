// The relay behind a real nginx, set up with the very lines that docs/reference/relay.md gives.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT, tempDir } from "../../testkit/bridge/cli.ts";
import { writeCertificate } from "../../testkit/net/certificate.ts";
import { NGINX, startNginx } from "../../testkit/system/nginx.ts";
import { App, refusal, valueOf } from "../../testkit/v1/app.ts";
import { ScriptedDesktop } from "../../testkit/v1/desktop.ts";
import { startRelayLab } from "../../testkit/v1/relay_lab.ts";
import { call } from "../../testkit/v2/phone.ts";

async function startAsDocumented(dir, upstream) {
  const { cert, key } = await writeCertificate(dir);
  const [, documented] = /```nginx\n(map .*?)```/s.exec(readFileSync(join(ROOT, "docs/reference/relay.md"), "utf8"));
  return startNginx((port) => ({
    http: documented.replace("listen 443", `listen 127.0.0.1:${port}`).replace("http://127.0.0.1:8787", upstream)
      .replace(/\S+fullchain\.pem/, cert).replace(/\S+privkey\.pem/, key),
  }));
}

Deno.test("through nginx, streams and sockets are live and callers are told apart", { ignore: !NGINX }, async () => {
  using dir = tempDir();
  await using lab = await startRelayLab({ trustProxyHeaders: "1", pairAttemptsPerHour: 2 });
  await using nginx = await startAsDocumented(dir.path, lab.url);
  const url = `https://127.0.0.1:${nginx.port}`;
  await using desktop = await (await ScriptedDesktop.dialWith(url, lab.connector.token)).greet("far");
  await using app = new App(() => url, { deviceToken: lab.app.token });

  const socket = await app.connect();
  await socket.subscribe("asks", "far", ["approval.ask"]);
  await desktop.ask("a1");
  assert.equal((await socket.event("approval.ask")).askId, "a1");

  const opening = app.follow("far");
  const send = await desktop.openStream();
  const stream = await opening;
  for (const seq of [1, 2]) {
    send("chunk", { value: { seq } });
    assert.deepEqual(await stream.next("chunk"), { seq });
  }
  await lab.pass(15_000, desktop);
  await stream.next("comment");
  stream.leave();
  assert.equal((await desktop.next("cancel")).id, send.id);

  desktop.echo();
  const data = "A".repeat(4_000_000);
  assert.equal(valueOf(await app.op("far", "fileUploads.upload", { data })).args.data.length, data.length);
  assert.equal(refusal(await app.op("far", "fileUploads.upload", { data: data.repeat(2) })), "413 payload_too_large");

  const pair = (claimed) =>
    call(`${url}/api/v1/auth/pair/start`, { body: {}, headers: { "x-forwarded-for": claimed } });
  for (const claimed of ["192.0.2.1", "192.0.2.2"]) valueOf(await pair(claimed));
  assert.equal(refusal(await pair("192.0.2.3")), "429 rate_limited");
  valueOf(await lab.pair("start", {}, "192.0.2.3"));
  assert.deepEqual((await lab.admin.pending()).map(({ address }) => address).sort(), [
    "127.0.0.1",
    "127.0.0.1",
    "192.0.2.3",
  ]);
});
