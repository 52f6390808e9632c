import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { hash, randomBytes } from "node:crypto";
import { join } from "node:path";
import { PROJECT_REFUSALS } from "../../src/protocol/project.ts";
import { fileClient, startFileLab, writeTree } from "../../testkit/bridge/file_lab.ts";
import { turnStart } from "../../testkit/dsh/log_events.ts";
import { eventually } from "../../testkit/inbox.ts";

const KIB = 1024;
const chunksOf = ({ frames }) => frames.filter(({ type }) => type === "s2c.file.chunk");

Deno.test("a download is the file as it was when opened, in base64 or binary chunks", async () => {
  const data = randomBytes(1100 * KIB);
  for (const [binary, largest] of [[false, 48 * KIB], [true, 256 * KIB]]) {
    await using it = await startFileLab({ "图.png": data });
    const key = { sessionId: "s1", transferId: "t" };
    const manifest = await it.socket.ask("c2s.file.open", { ...key, ref: it.ref("图.png") }, "s2c.file.manifest");
    assert.deepEqual(manifest, { ...await it.stat("图.png"), ...key, sha256: hash("sha256", data) });
    writeTree(it.folder, { "图.png": "changed" });
    const parts = [];
    for (let offset = 0; offset < data.length; offset += parts.at(-1).length) {
      const ack = await it.socket.request("c2s.file.read", { ...key, offset, binary });
      const { id, body, payload: { data: base64, ...header } } = chunksOf(it.socket).at(-1);
      assert.deepEqual([id, header], [ack.id, { transferId: "t", offset }]);
      parts.push(binary ? body : Buffer.from(base64, "base64"));
      const bytes = parts.at(-1).length;
      assert.deepEqual(ack.payload, { ...key, offset, bytes, eof: offset + bytes === data.length });
    }
    assert(Buffer.concat(parts).equals(data));
    assert.equal(Math.max(...parts.map(({ length }) => length)), largest);
    assert.deepEqual(await it.read(data.length), { ...key, offset: data.length, bytes: 0, eof: true });
    assert.equal((await it.read(data.length + 1)).code, "E_PROTOCOL");
    for (const _ of ["closes", "is idempotent"]) assert.deepEqual(await it.close(), key);
    assert.equal((await it.read(0)).code, "E_NOT_FOUND");
  }
});

Deno.test("a download may be empty or 32 MiB, but no larger", async () => {
  await using it = await startFileLab({ f: "" });
  assert.equal((await it.open("f")).sha256, hash("sha256", ""));
  assert.equal((await it.read(0, { binary: true })).eof, true);
  await it.close();
  Deno.truncateSync(join(it.folder, "f"), 2 ** 25 + 1);
  assert.deepEqual(await it.open("f"), { code: "E_PROTOCOL", message: PROJECT_REFUSALS.tooLarge });
  Deno.truncateSync(join(it.folder, "f"), 2 ** 25);
  assert.equal((await it.open("f")).bytes, 2 ** 25);
});

Deno.test("there is one download for each device and two in all, and only its connection reads it", async () => {
  await using it = await startFileLab({ f: "data" });
  const sameDevice = await fileClient(await it.phone.connect());
  const [second, third] = [await fileClient(await it.lab.connect()), await fileClient(await it.lab.connect())];
  await it.open("f");
  for (const client of [it, sameDevice]) assert.equal((await client.open("f", "u")).code, "E_BUSY");
  for (const client of [sameDevice, second]) assert.equal((await client.read(0)).code, "E_NOT_FOUND");
  for (const wrong of [{ sessionId: "s2" }, { transferId: "u" }]) {
    assert.equal((await it.read(0, wrong)).code, "E_NOT_FOUND");
  }
  await Promise.all([second.close(), it.close("u")]);
  assert.equal((await it.read(0)).bytes, 4);

  assert.equal((await second.open("f")).bytes, 4);
  assert.equal((await third.open("f")).code, "E_BUSY");
  await second.socket.drop();
  await eventually(async () => (await third.open("f")).bytes === 4);
  await sameDevice.close();
  assert.equal((await sameDevice.open("f")).bytes, 4);
});

Deno.test("a download ends two minutes after its last read, and a close cancels one that is opening", async () => {
  await using it = await startFileLab({ f: "data" });
  async function wait(seconds) {
    for (let left = seconds; left > 0; left -= 10) {
      it.lab.clock.tick(10_000);
      await it.socket.sync();
    }
  }
  await it.open("f");
  for (const _ of [1, 2]) {
    await wait(110);
    assert.equal((await it.read(0)).bytes, 4);
  }
  await wait(120);
  assert.equal((await it.read(0)).code, "E_NOT_FOUND");

  Deno.truncateSync(join(it.folder, "f"), 2 ** 25);
  it.socket.stream.cork();
  const answers = Promise.all([it.open("f"), it.close()]);
  it.socket.stream.uncork();
  assert.equal((await answers)[0].code, "E_NOT_FOUND");
  assert.equal((await it.open("f")).bytes, 2 ** 25);
});

Deno.test("on a slow link, events pass the chunks and pages that wait, and chunks stay small", async () => {
  await using it = await startFileLab({ f: randomBytes(600 * KIB), text: "line\n".repeat(200) });
  const socket = await it.phone.connect({}, { autoPong: false });
  const slow = await fileClient(socket);
  const pings = [];
  socket.ws.on("ping", (data) => pings.push(data));
  await socket.open("s1");
  await slow.open("f");
  const waiting = Promise.all(
    [0, 1, 2].map((i) => slow.read(i * 48 * KIB, { binary: true })).concat(slow.text("text")),
  );
  let isDone = false;
  waiting.finally(() => isDone = true);
  await eventually(() => chunksOf(socket).length > 0);
  // This takes as many steps on the disk as the slow phone's page, which has therefore been read by then.
  await it.text("text");
  it.lab.dsh.log("s1", turnStart());
  await eventually(() => {
    if (pings.length === 0) return isDone;
    it.lab.clock.tick(1000);
    socket.ws.pong(pings.splice(0).at(-1));
  });
  const order = socket.frames.map(({ type }) => type.slice(4)).filter((type) => /chunk|event|text/.test(type));
  assert.deepEqual(order, ["file.chunk", "session.event", "file.chunk", "file.chunk", "file.text"]);
  assert.deepEqual(chunksOf(socket).map(({ body }) => body.length), Array(3).fill(48 * KIB));
});
