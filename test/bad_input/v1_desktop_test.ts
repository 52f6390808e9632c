// What a desktop sends to the relay.
import assert from "node:assert/strict";
import * as fc from "fast-check";
import { DesktopFrame } from "../../src/relay/wire.ts";
import { refusal } from "../../testkit/v1/app.ts";
import { hello } from "../../testkit/v1/desktop.ts";
import { startRelayLab } from "../../testkit/v1/relay_lab.ts";
import { forAll, nested, noise, notAnObject, oddText, pick, spoilt, zeros } from "./generate.ts";
import { startWatchedRelay } from "./watch.ts";

const FIELDS = {
  ...hello("office", { harness: {} }),
  id: "a",
  ok: false,
  value: 1,
  error: { code: "bad_args", message: "a" },
  phase: "chunk",
  topic: "session.event",
  payload: {},
};
const FRAMES = DesktopFrame.options.map(({ shape: { t, ...shape } }) => (
  { t: t.value, ...pick(FIELDS, Object.keys(shape)) }
));
const isExcessive = (frame) => typeof frame === "string" && /(\[|{"a":){257}/.test(frame);

Deno.test("v1: a desktop's broken frame gets a bye, before its hello and after, and ends no other link", async () => {
  await using lab = await startWatchedRelay();
  const frames = fc.oneof(
    ...FRAMES.map((valid) => spoilt(valid, { except: ["value"] })),
    notAnObject(FRAMES[0]),
    noise,
  );
  await forAll(fc.tuple(frames.filter((frame) => !isExcessive(frame)), fc.boolean()), 150, async ([frame, isIn]) => {
    const desktop = await (isIn ? lab.attach("office") : lab.dial());
    desktop.ws.send(frame);
    const outcome = [(await desktop.next("bye")).code, await desktop.closed];
    assert.deepEqual(outcome, isIn ? ["bad_args", 1008] : ["handshake_rejected", 4400]);
  });
  await lab.check();
});

Deno.test("v1: odd text in a hello is refused, or kept as one harmless line", async () => {
  await using lab = await startWatchedRelay();
  await forAll(fc.tuple(fc.oneof(oddText, fc.constant("office")), oddText), 40, async ([id, text]) => {
    await using desktop = await lab.dial();
    const answer = new Promise((resolve) => desktop.onFrame = resolve);
    desktop.send(hello(id, { deviceName: text, platform: text, harness: { version: text } }));
    const { t, deviceId } = await answer;
    if (t === "bye") return assert.equal(await desktop.closed, 4400);
    const stored = (await lab.admin.desktops()).find(({ id }) => id === deviceId);
    assert.doesNotMatch(Object.values(stored).join(), /[\p{Cc}\p{Cs}\p{Bidi_Control}]/u);
    await lab.admin.removeDesktop({ ids: [deviceId] });
  });
  await lab.check();
});

Deno.test("v1: an answer that is too deep fails only its call or stream, and an event costs the link but no bye", async () => {
  await using lab = await startRelayLab();
  const { desktop, app } = lab;
  const reply = app.op("home", "session.list");
  desktop.send(`{"t":"res","value":${nested(300)},"ok":true,"id":"${(await desktop.next("req")).id}"}`);
  assert.equal(refusal(await reply), "413 payload_too_large");

  const following = app.follow("home");
  const { id } = await desktop.openStream();
  desktop.send(`{"t":"stream","id":"${id}","phase":"chunk","value":${nested(300)}}`);
  assert.equal((await (await following).next("error")).code, "payload_too_large");
  await desktop.next("cancel", (frame) => frame.id === id);

  desktop.send(`{"t":"evt","topic":"session.event","payload":{"a":${nested(300)}}}`);
  assert.deepEqual([await desktop.closed, desktop.got("bye")], [1013, []]);
});

Deno.test("v1: a desktop's asks are weighed by their values too", async () => {
  await using lab = await startRelayLab();
  lab.desktop.send(`{"t":"evt","topic":"approval.ask","payload":{"askId":"a","a":${zeros(520_000)}}}`);
  assert.equal(await lab.desktop.closed, 1013);
});
