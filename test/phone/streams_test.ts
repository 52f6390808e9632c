import assert from "node:assert/strict";
import { startLab } from "../../testkit/bridge/lab.ts";
import { reply, turnEnd, turnStart } from "../../testkit/dsh/log_events.ts";
import { ANDROID_HEADERS } from "../../testkit/v2/android.ts";
import { screenOf } from "../../testkit/v2/screen.ts";

const STREAMS = { assistantStream: true };
const IOS_HEADERS = { "user-agent": "DeepPilot/1 CFNetwork/3826.500.131 Darwin/24.5.0" };

/** What a connection has got of transcripts, a short line for each frame. */
async function linesOf(socket) {
  await socket.sync();
  return socket.frames.filter(({ type }) => /^s2c\.session\.(delta|event|tail)$/.test(type)).map(({ type, payload }) =>
    [type.split(".")[2], payload.kind, payload.data?.text ?? payload.text, payload.outcome?.kind].filter(Boolean)
      .join(" ")
  );
}

async function viewer(lab, proof) {
  const socket = await (await lab.pairPhone()).connect(proof);
  await socket.open("s1");
  return socket;
}

Deno.test("each connection gets a reply in one form, and each attempt is a stream of its own", async () => {
  await using lab = await startLab();
  const [streams, plain] = [await viewer(lab, STREAMS), await viewer(lab)];
  lab.dsh.log("s1", turnStart());
  lab.dsh.stream("s1").think("Hm");
  lab.dsh.stream("s1");
  const last = lab.dsh.stream("s1");
  last.say("Yes");
  last.finish(reply("Yes"));
  lab.dsh.stream("s1").say("And");
  lab.dsh.log("s1", turnEnd());

  assert.deepEqual(await linesOf(streams), [
    ...["tail", "event turn.start"],
    ...["delta stream.start", "delta thinking.delta Hm", "delta stream.end abandoned"],
    ...["delta stream.start", "delta message.delta Yes", "event message.final Yes", "delta stream.end committed"],
    ...["delta stream.start", "delta message.delta And", "delta stream.end abandoned", "event turn.end"],
  ]);
  assert.deepEqual(await linesOf(plain), [
    ...["tail", "event turn.start", "event thinking.delta Hm", "event message.final"],
    ...["event message.delta Yes", "event message.final Yes"],
    ...["event message.delta And", "event message.final", "event turn.end"],
  ]);
  const deltas = streams.frames.filter(({ type }) => type === "s2c.session.delta");
  assert(deltas.every((frame) => !("seq" in frame)));
  const ids = [...new Set(deltas.map(({ payload }) => payload.streamId))];
  const final = await streams.event("s1", "message.final");
  assert.deepEqual([ids.length, final.data.streamId], [3, ids[1]]);
  assert(!JSON.stringify(plain.frames).includes("streamId"));
  assert.deepEqual(deltas[5].payload, {
    ...{ sessionId: "s1", streamId: ids[1], rowSeq: final.seq, kind: "stream.end", text: "", ts: 1 },
    outcome: { kind: "committed", eventType: "assistant/message", seq: final.seq },
  });
});

Deno.test("streams go to those who ask, and to the builds of the apps that are known to read them", async () => {
  await using lab = await startLab();
  const phone = await lab.pairPhone();
  const interest = { watchSessions: [] };
  for (
    const [expected, proof, options] of [
      [false, {}, {}],
      [false, { ...interest, acceptEncoding: ["deflate-raw"] }, {}],
      [false, { assistantStream: "yes" }, {}],
      [true, STREAMS, { path: "/phone" }],
      [false, { ...STREAMS, clientRole: "widget" }, {}],
      [true, {}, { headers: ANDROID_HEADERS }],
      [false, {}, { headers: ANDROID_HEADERS, path: "/phone" }],
      [false, { assistantStream: false }, { headers: ANDROID_HEADERS }],
      [true, interest, { headers: IOS_HEADERS }],
      [false, {}, { headers: IOS_HEADERS }],
    ]
  ) {
    const { welcome } = await phone.connect(proof, options);
    assert.equal(welcome.capabilities.assistantStream, expected, JSON.stringify([proof, options]));
  }
});

Deno.test("a stream goes only to those who have its session open, after the tail and from its start", async () => {
  await using lab = await startLab();
  const socket = await (await lab.pairPhone()).connect({ ...STREAMS, watchSessions: ["s1"] });
  const stream = lab.dsh.stream("s1");
  for (const _ of "12") [stream.think("a"), stream.say("b")];
  assert.deepEqual(await linesOf(socket), []);
  lab.dsh.faults.page = (request, usual) => (stream.say("c"), usual(request));
  await socket.open("s1");
  assert.deepEqual(await linesOf(socket), [
    ...["tail", "delta stream.start", "delta thinking.delta aa", "delta message.delta bb", "delta message.delta c"],
  ]);
});

Deno.test("a stream is not replayed, and takes no room from what is", async () => {
  await using lab = await startLab();
  const phone = await lab.pairPhone();
  const first = await phone.connect(STREAMS);
  await first.open("s1");
  await first.drop();
  await lab.offline(phone);
  const stream = lab.dsh.stream("s1");
  for (let i = 0; i < 11_000; i++) stream.say("a");
  stream.finish(reply("All"));
  const second = await phone.connect({ ...STREAMS, resumeCursor: first.cursor });
  assert.deepEqual(await linesOf(second), ["event message.final All"]);
});

Deno.test("a phone that comes back between two attempts is told that the last one was abandoned", async () => {
  await using lab = await startLab();
  lab.dsh.stream("s1").say("Wrong");
  lab.dsh.stream("s1");
  assert.deepEqual(await linesOf(await viewer(lab, STREAMS)), ["tail", "delta stream.end abandoned"]);
  assert.deepEqual(await linesOf(await viewer(lab)), ["tail"]);
});

Deno.test("a stream ends when DSH is lost", async () => {
  await using lab = await startLab();
  const socket = await viewer(lab, STREAMS);
  lab.dsh.stream("s1").say("Half");
  await lab.dshDown();
  assert.equal((await linesOf(socket)).at(-1), "delta stream.end abandoned");
});

Deno.test("a device that goes back to delta events in mid-reply gets the whole reply", async () => {
  await using lab = await startLab();
  const phone = await lab.pairPhone();
  const stream = lab.dsh.stream("s1");
  let socket;
  for (const proof of [{}, STREAMS, {}]) {
    await socket?.drop();
    await lab.offline(phone);
    socket = await phone.connect({ ...proof, resumeCursor: socket?.cursor });
    await socket.open("s1");
    stream.say("word ");
    await socket.sync();
  }
  assert.equal(screenOf(socket.frames, "s1")[0].text, "word word word ");
});

Deno.test("the apps get a question's detail in the question, live, replayed and listed, and others do not", async () => {
  await using lab = await startLab();
  const phone = await lab.pairPhone();
  const [app, other] = [await phone.connect({}, { headers: ANDROID_HEADERS }), await lab.connect()];
  const resumeCursor = app.cursor;
  lab.dsh.askQuestion("s1", "q1", "Approve?", { detail: "# Plan\nDo it." });
  const later = await phone.connect({ resumeCursor }, { headers: IOS_HEADERS });
  const whole = "Approve?\n\n# Plan\nDo it.";
  for (const [socket, question] of [[app, whole], [later, whole], [other, "Approve?"]]) {
    for (const card of [await socket.next("s2c.pending.question"), ...(await socket.pending()).questions]) {
      assert.partialDeepStrictEqual(card.questions, [{ question, detail: "# Plan\nDo it." }]);
    }
  }
});
