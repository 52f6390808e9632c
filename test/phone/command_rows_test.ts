// The rows of commands and compactions, which can be logged at any time, also while a reply streams.
import assert from "node:assert/strict";
import { startLab } from "../../testkit/bridge/lab.ts";
import * as events from "../../testkit/dsh/log_events.ts";
import { screenOf } from "../../testkit/v2/screen.ts";

const { reply, turnEnd, turnStart, user } = events;
const lines = (rows) => rows.map(({ seq, text }) => `${seq} ${text}`);

/** The reply has the seq 2, which its first chunk takes in the log. */
function startReply(dsh) {
  dsh.log("s1", turnStart(), user("Go"));
  const stream = dsh.stream("s1");
  dsh.logOf("s1").push({ type: "assistant/chunk", seq: 2, time: 1, data: {} });
  stream.say("One ");
  return stream;
}

Deno.test("a command in mid-reply leaves the reply whole on the screen, and in its place", async () => {
  await using lab = await startLab();
  const socket = await lab.connect();
  await socket.open("s1");
  const stream = startReply(lab.dsh);
  lab.dsh.startCommand("s1", "/plan off").finish("Off");
  stream.say("two");
  await socket.sync();
  const rows = ["1 Go", "2 One two", "3 /plan off", "4 Off"];
  assert.deepEqual(lines(screenOf(socket.frames, "s1")), rows);
  stream.finish(reply("One two"));
  await socket.sync();
  assert.deepEqual(lines(screenOf(socket.frames, "s1")), rows);
  assert.deepEqual(screenOf(socket.frames, "s1"), (await socket.open("s1")).messages);
});

Deno.test("a copy that ends at a command's row is sent the reply that was streaming above it", async () => {
  await using lab = await startLab();
  const socket = await lab.connect();
  const stream = startReply(lab.dsh);
  lab.dsh.startCommand("s1", "/plan off").finish("Off");
  assert.deepEqual(lines((await socket.open("s1", 60)).messages), ["1 Go", "3 /plan off", "4 Off"]);
  stream.finish(reply("One two"));
  lab.dsh.log("s1", turnEnd());
  const increment = await socket.open("s1", 60, 4);
  assert.deepEqual([increment.incremental, lines(increment.messages)], [true, ["2 One two"]]);

  // A tail too short to hold the reply cannot be an increment.
  await socket.open("s1", 60);
  await lab.dshDown();
  await lab.dshUp();
  await socket.open("s1", 2);
  assert.equal((await socket.open("s1", 2, 4)).incremental, undefined);
});

Deno.test("a page that ends at a command's row has the reply that began before it and ended after", async () => {
  await using lab = await startLab();
  const socket = await lab.connect();
  const stream = startReply(lab.dsh);
  lab.dsh.startCommand("s1", "/plan off").finish("Off");
  stream.finish(reply("One two"));
  const page = await socket.ask("c2s.session.history", { sessionId: "s1", beforeSeq: 4 }, "s2c.history.page");
  assert.deepEqual(lines(page.messages), ["1 Go", "2 One two", "3 /plan off"]);
});

Deno.test("a compaction shows in the list while it runs, and leaves rows whether it works or fails", async () => {
  await using lab = await startLab();
  const socket = await lab.connect();
  const isCompacting = async () => (await socket.list()).find(({ id }) => id === "s1").compacting ?? false;
  const ends = {
    a: [events.compactionSummary("a", "In short"), events.compactionEnd("a")],
    b: [events.compactionEnd("b", { message: "Too long" })],
  };
  for (const [id, end] of Object.entries(ends)) {
    lab.dsh.log("s1", events.compactionStart(id));
    assert.equal(await isCompacting(), true);
    lab.dsh.log("s1", ...end);
    assert.equal(await isCompacting(), false);
  }
  const { messages } = await socket.open("s1");
  assert.deepEqual(messages.map(({ operation: { id, state } }) => `${id} ${state}`), [
    "a started",
    "a ok",
    "b started",
    "b error",
  ]);
  assert.deepEqual([messages[1].text, messages[3].text], ["In short", "Too long"]);
});
