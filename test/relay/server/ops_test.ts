import assert from "node:assert/strict";
import { once } from "node:events";
import { request } from "node:http";
import { json } from "node:stream/consumers";
import { eventually } from "../../../testkit/inbox.ts";
import { startStallingLink } from "../../../testkit/net/stalling_link.ts";
import { App, FOLLOW, refusal, valueOf } from "../../../testkit/v1/app.ts";
import { ScriptedDesktop } from "../../../testkit/v1/desktop.ts";
import { relayTest } from "../../../testkit/v1/relay_lab.ts";
import { call } from "../../../testkit/v2/phone.ts";

const UNARY = `harness.info session.list session.page session.prompt session.cancel session.create session.selectModel
  userQuestions.answer fileUploads.upload model.catalog workspace.archiveSession workspace.unarchiveSession`.split(
  /\s+/,
);

relayTest("each listed op passes with its args and a deadline, and no other does", async (startLab) => {
  await using lab = await startLab();
  lab.desktop.echo();
  const args = { text: "héllo\u2028 🙂", nested: { list: [1, null] } };
  for (const op of UNARY) assert.deepEqual(valueOf(await lab.app.op("home", op, args)), { op, args });
  assert(lab.desktop.got("req").every(({ deadlineMs }) => deadlineMs === 60_000));
  for (const op of ["session.attachment", "constructor", ""]) {
    assert.equal(refusal(await lab.app.op("home", op)), "501 op_not_supported");
  }
  assert.equal(refusal(await lab.app.op("home", "session.follow")), "400 bad_args");
  assert.equal(refusal(await lab.app.follow("home", { op: "session.list" })), "501 op_not_supported");
  assert.equal(lab.desktop.got("req").length, UNARY.length);
  assert.deepEqual(await lab.app.get("/devices/home/sessions"), { op: "session.list", args: {} });
  assert.deepEqual((await lab.app.get("/devices/home/sessions?includeArchived=true")).args, { includeArchived: true });
});

relayTest("a desktop's error keeps its code and message, and gets the status in the spec's table", async (startLab) => {
  await using lab = await startLab();
  lab.desktop.onFrame = ({ id, args }) => args && lab.desktop.send({ t: "res", id, ok: false, error: args });
  const table = `501 op_not_supported,400 bad_args,400 remote_error,504 timeout,409 cancelled,503 link_lost,\
503 device_offline,429 device_busy,403 session_not_allowed,500 gateway_internal,500 novel,500 constructor`;
  for (const row of table.split(",")) {
    const error = { code: row.slice(4), message: "session/x: Why" };
    const reply = await lab.app.op("home", "session.list", error);
    assert.deepEqual([refusal(reply), reply.body.error], [row, error]);
  }
});

relayTest("the checks run in order: token, desktop, op, rate, online, in flight", async (startLab) => {
  await using lab = await startLab({ opRequestsPerMinute: 2, maxPendingPerDevice: 1 });
  await (await lab.attach("away"))[Symbol.asyncDispose]();
  await eventually(async () => (await lab.health()).devices.online === 1);
  const stream = lab.app.follow("home");
  await lab.desktop.openStream();
  await stream;
  assert.equal((await lab.app.get("/devices")).items.find(({ id }) => id === "home").pendingRequests, 1);
  assert.equal(refusal(await lab.app.op("home", "session.list")), "429 device_busy");
  assert.equal(refusal(await lab.app.op("away", "session.list")), "429 rate_limited");
  assert.equal(refusal(await lab.app.request("/devices/home/sessions")), "429 rate_limited");
  assert.equal(refusal(await lab.app.op("away", "nope")), "501 op_not_supported");
  assert.equal(refusal(await lab.app.op("never", "nope")), "404 unknown_device");
  for (const deviceToken of ["", "wrong", lab.connector.token]) {
    assert.equal(refusal(await new App(() => lab.url, { deviceToken }).op("never", "nope")), "401 unauthorized");
  }
  assert.equal(refusal(await (await lab.phone()).op("away", "session.list")), "503 device_offline");
  await lab.pass(60_000, lab.desktop);
  assert.equal(refusal(await lab.app.follow("away")), "503 device_offline");
});

relayTest("a call is cancelled at the desktop when it times out, and when its phone leaves", async (startLab) => {
  await using lab = await startLab();
  const slow = lab.app.op("home", "session.list");
  const { id } = await lab.desktop.next("req");
  await lab.pass(60_000, lab.desktop);
  assert.equal(refusal(await slow), "504 timeout");
  assert.deepEqual(await lab.desktop.next("cancel"), { t: "cancel", id });
  lab.desktop.send({ t: "res", id, ok: true, value: "late" });

  const leaving = request(`${lab.url}/api/v1/devices/home/sessions`, { headers: lab.app.headers }).end();
  const second = await lab.desktop.next("req");
  leaving.on("error", () => {}).destroy();
  assert.equal((await lab.desktop.next("cancel")).id, second.id);
  assert.equal((await lab.app.get("/devices")).items[0].pendingRequests, 0);
});

relayTest("one desktop cannot answer a call to another", async (startLab) => {
  await using lab = await startLab();
  const other = await lab.attach("other");
  const reply = lab.app.op("home", "session.list");
  const { id } = await lab.desktop.next("req");
  other.send({ t: "res", id, ok: true, value: "forged" });
  await other.sync();
  lab.desktop.send({ t: "res", id, ok: true, value: "real" });
  assert.equal(valueOf(await reply), "real");
});

relayTest("the body limit holds with and without a Content-Length", async (startLab) => {
  await using lab = await startLab();
  lab.desktop.echo();
  const bodyOf = (bytes) => `{"op":"fileUploads.upload","args":{"data":"${"A".repeat(bytes - 46)}"}}`;
  const limit = 4 * 1024 * 1024;
  assert.equal(bodyOf(limit).length, limit);
  for (const chunked of [false, true]) {
    const post = async (body) => {
      const headers = { ...lab.app.headers, ...!chunked && { "content-length": body.length } };
      const upload = request(`${lab.url}/api/v1/devices/home/op`, { method: "POST", headers }).on("error", () => {});
      upload.write(body);
      const [response] = await once(upload.end(), "response");
      return { status: response.statusCode, body: await json(response).finally(() => upload.destroy()) };
    };
    assert.equal(valueOf(await post(bodyOf(limit))).args.data.length, limit - 46);
    assert.equal(refusal(await post(bodyOf(limit + 1))), "413 payload_too_large");
  }
  assert.equal(refusal(await lab.pair("start", { deviceName: "x".repeat(20_000) })), "413 payload_too_large");
});

relayTest("uploads to a desktop that is not reading are refused, and do not cost it its link", async (startLab) => {
  await using lab = await startLab();
  using link = await startStallingLink(lab.desktopUrl);
  await using desktop = await (await ScriptedDesktop.dialWith(link.url, lab.connector.token)).greet("slow");
  link.stall();
  const data = "A".repeat(4_000_000);
  const uploads = Array.from({ length: 10 }, () => lab.app.op("slow", "fileUploads.upload", { data }));
  assert.equal(refusal(await Promise.race(uploads)), "429 device_busy");
  desktop.onFrame = ({ t, id }) => t === "req" && desktop.send({ t: "res", id, ok: true });
  link.flow();
  assert((await Promise.all(uploads)).filter(({ status }) => status === 200).length >= 4);
});

relayTest("every mistake is answered in the error envelope", async (startLab) => {
  await using lab = await startLab();
  const deep = `{"op":"session.list","args":${'{"0":'.repeat(200_000)}1${"}".repeat(200_000)}}`;
  for (const body of ["{", "[]", "null", { op: 1 }, { op: "session.list", args: [] }, { args: {} }, deep]) {
    assert.equal(refusal(await lab.app.request("/devices/home/op", body)), "400 bad_args", String(body).slice(0, 20));
  }
  assert.equal(refusal(await lab.app.decide("a", "maybe")), "400 bad_args");
  assert.equal(refusal(await lab.app.request("/devices/home/sessions?includeArchived=perhaps")), "400 bad_args");
  assert.equal(refusal(await lab.pair("claim", { code: 123456 })), "400 bad_args");
  assert.equal(refusal(await lab.app.request("/events")), "400 bad_args");
  assert.equal(refusal(await lab.app.request("/devices/%E0%A4%A/sessions")), "404 unknown_device");
  for (const path of ["/nothing", "/docs", "/openapi.json", "/api/v1/devices/home/op"]) {
    assert.equal(refusal(await call(lab.url + path)), "404 not_found");
  }
  assert.deepEqual(lab.desktop.got("req"), []);
});

relayTest("a phone that is limited to a desktop can neither see nor reach another", async (startLab) => {
  await using lab = await startLab();
  const app = await lab.phone({ desktops: ["office"] });
  const socket = await app.connect();
  const home = await lab.attach("home");
  await home.ask("a1");
  (await lab.attach("office")).echo();
  assert.deepEqual((await app.get("/devices")).items.map(({ id }) => id), ["office"]);
  valueOf(await app.op("office", "session.list"));
  const tries = [app.op("home", "session.list"), app.request("/devices/home/sessions"), app.follow("home", FOLLOW)];
  for (const reply of await Promise.all(tries)) assert.equal(refusal(reply), "404 unknown_device");
  assert.equal((await socket.subscribe("a", "home", ["approval.ask"])).error.code, "unknown_device");
  assert.deepEqual([await app.askIds(), (await app.get("/approvals?deviceId=home")).items], [[], []]);
  assert.equal(refusal(await app.decide("a1", "approved")), "404 unknown_ask");
  assert.deepEqual(socket.events("device.status"), [{ deviceId: "office", connected: true }]);
  await home.sync();
  assert.deepEqual(home.frames.filter(({ t }) => !["welcome", "pong"].includes(t)), []);
});

relayTest("/ and /healthz need no token, and /docs is made from the schemas and loads nothing", async (startLab) => {
  await using lab = await startLab({ enableDocs: "1" });
  await lab.app.connect();
  await lab.desktop.ask("a1");
  lab.clock.tick(12_500);
  const counts = { devices: { total: 1, online: 1 }, phones: 1, pendingAsks: 1, phoneConnections: 1 };
  const { version, ...health } = await lab.health();
  assert.deepEqual(health, { status: "ok", protocol: 1, uptimeSeconds: 12, ...counts });
  const service = { service: "dsh-remote-bridge", version, protocol: 1, health: "/healthz", docs: "/docs" };
  assert.deepEqual((await call(lab.url)).body, service);

  const { paths } = (await call(`${lab.url}/openapi.json`)).body;
  const { schema } = paths["/api/v1/approvals/{id}"].post.requestBody.content["application/json"];
  assert.deepEqual([schema.required, schema.properties.decision.enum], [["decision"], [
    "approved",
    "denied",
    "cancelled",
  ]]);
  const page = await (await fetch(`${lab.url}/docs`)).text();
  assert.equal(Object.keys(paths).filter((path) => page.includes(` ${path}</h2>`)).length, 10);
  assert.doesNotMatch(page, /<script|<link|src=|https?:/);
});
