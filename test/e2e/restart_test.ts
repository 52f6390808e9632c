import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { startStack, testEachHost } from "../../testkit/bridge/stack.ts";
import { sendId } from "../../testkit/v2/phone.ts";
import { screenOf } from "../../testkit/v2/screen.ts";

testEachHost("restarts of the bridge and of DSH", async (host, t) => {
  await using stack = await startStack({ host });

  async function killBridge() {
    await stack.bridge.stop("SIGKILL");
    await stack.socket.closed;
    return stack.socket.cursor;
  }

  await t.step("after kill -9 the identity, the pairing, the rows and the journal are as before", async () => {
    const sessionId = await stack.session();
    const clientSendId = sendId();
    const receipt = await stack.prompt(sessionId, "!think hm\n!say Hi\n!bash echo hi", { clientSendId });
    await stack.socket.event(sessionId, "turn.end");
    const tail = await stack.socket.open(sessionId);
    const { audience, tlsFingerprint } = await stack.cli.json("status");
    const resumeCursor = await killBridge();

    await stack.startBridge();
    assert.partialDeepStrictEqual(await stack.cli.json("status"), { audience, tlsFingerprint });
    const socket = stack.socket = await stack.phone.connect({ resumeCursor });
    assert.equal(socket.welcome.resumed, false);
    assert(socket.welcome.cursor > resumeCursor);
    assert.deepEqual(await socket.next("s2c.resync"), { reason: "gap" });
    assert.deepEqual(await stack.prompt(sessionId, "!think hm\n!say Hi\n!bash echo hi", { clientSendId }), receipt);
    assert.deepEqual(await socket.open(sessionId), tail);
  });

  await t.step("an approval and a reply in progress outlive the bridge", async () => {
    const [asking, streaming] = [await stack.session(), await stack.session()];
    await stack.prompt(asking, "!approve echo ran >> outlived");
    await stack.prompt(streaming, "!say before \n!wait restarted\n!say after\n!wait seen");
    const card = await stack.socket.next("s2c.pending.approval");
    await stack.socket.event(streaming, "message.delta");
    await killBridge();

    await stack.startBridge();
    const socket = stack.socket = await stack.phone.connect();
    assert.deepEqual((await socket.pending()).approvals, [card]);
    assert.equal(await socket.refusal("c2s.session.sendPrompt", { sessionId: streaming, text: "more" }), "E_BUSY");
    await Promise.all([socket.open(asking), socket.open(streaming)]);
    stack.model.release("restarted");
    await socket.event(streaming, "message.delta", ({ text }) => text === "after");
    assert.equal(screenOf(socket.frames, streaming).at(-1).text, "before after");
    stack.model.release("seen");
    await socket.ask("c2s.approval.respond", { requestId: card.requestId, decision: "allow" });
    for (const id of [asking, streaming]) {
      await socket.event(id, "turn.end");
      assert.deepEqual(screenOf(socket.frames, id), (await socket.open(id)).messages);
    }
    assert.equal(readFileSync(join(stack.dsh.project, "outlived"), "utf8"), "ran\n");
  });

  await t.step("a turn that ends while the bridge is down is announced when it is back", async () => {
    const sessionId = await stack.session({ open: false });
    await stack.prompt(sessionId, "!wait down\n!say Done meanwhile");
    await stack.socket.summary(sessionId, ({ status }) => status === "running");
    await stack.bridge.stop();
    stack.model.release("down");
    await stack.desktop.turnEnded(sessionId);
    await stack.startBridge();
    stack.socket = await stack.phone.connect({ resumeCursor: stack.socket.cursor });
    assert.equal(
      (await stack.socket.next("s2c.notify", (notice) => notice.sessionId === sessionId)).body,
      "Done meanwhile",
    );
  });

  await t.step("while DSH is down requests say so, and when it is back the phones resync", async () => {
    const { socket } = stack;
    const sessionId = await stack.session({ open: false });
    await stack.prompt(sessionId, "!approve echo never");
    const { requestId } = await socket.next("s2c.pending.approval");
    const before = await socket.list();
    await stack.stopDsh();
    await stack.linked(false);

    for (const type of ["c2s.sessions.list", "c2s.pending.list", "c2s.session.open", "c2s.session.sendPrompt"]) {
      const { code, message } = await socket.ask(type, { sessionId, text: "hello" }, "s2c.error");
      assert.equal(code, "E_INTERNAL");
      assert.match(message, /DSH is not running/);
    }
    assert.equal((await stack.prompt(sessionId, "hello", { clientSendId: sendId() })).status, "rejected");
    assert.partialDeepStrictEqual((await stack.cli.json("status")).dsh, { connected: false, sessions: null });

    await stack.startDsh();
    await socket.next("s2c.resync");
    await socket.next("s2c.pending.cleared", (cleared) => cleared.requestId === requestId);
    const notice = await socket.next("s2c.notify", ({ category }) => category === "session.error");
    assert.partialDeepStrictEqual(notice, { sessionId, body: "DSH stopped during this turn." });
    assert.deepEqual((await socket.list()).map(({ id }) => id).sort(), before.map(({ id }) => id).sort());
    assert.deepEqual(await socket.ask("c2s.session.cancel", { sessionId }), { sessionId });
    const { messages } = await socket.open(sessionId);
    assert.deepEqual(messages.slice(-2).map(({ role, tool }) => tool?.state ?? role), ["error", "error"]);
    assert.equal((await stack.turn(sessionId, "go on")).ok, true);
  });

  await t.step("the bridge starts before DSH does, and finds it", async () => {
    await Promise.all([stack.stopDsh(), stack.bridge.stop()]);
    await stack.startBridge({ waitForDsh: false });
    await stack.bridge.printed(/Start it with `dsh web`/);
    const socket = await stack.phone.connect();
    assert.equal(await socket.refusal("c2s.sessions.list"), "E_INTERNAL");
    await stack.startDsh();
    await socket.next("s2c.resync");
    assert.equal((await socket.list()).length, 5);
  });
});
