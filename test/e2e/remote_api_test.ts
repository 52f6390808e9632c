// What only the Remote API makes hard.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { HOSTS, startStack } from "../../testkit/bridge/stack.ts";
import { startFront } from "../../testkit/dsh/front/front.ts";
import { eventually } from "../../testkit/inbox.ts";
import { startStallingLink } from "../../testkit/net/stalling_link.ts";

const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

for (const host of HOSTS.filter(({ front }) => front)) {
  Deno.test(`the Remote API (${host.name})`, async (t) => {
    await using stack = await startStack({ host });
    const { socket, front, desktop, model } = stack;
    const following = (...ids) => eventually(() => String(front.follows()) === String(ids));
    const noticesOf = (id) =>
      socket.got("s2c.notify").filter(({ sessionId }) => sessionId === id).map(({ body }) => body);
    async function attach(url) {
      await stack.cli.json("attach", url);
      await socket.next("s2c.resync");
    }

    await t.step("a session is followed while it is open or running, and then released", async () => {
      const sessionId = await stack.session();
      await following(sessionId);
      socket.send("c2s.session.close", { sessionId });
      await following();

      await stack.prompt(sessionId, "!wait running\n!say Done");
      await following(sessionId);
      model.release("running");
      await following();
      await socket.next("s2c.notify");
      assert.deepEqual(noticesOf(sessionId), ["Done"]);

      const other = await stack.phone.connect();
      await other.open(sessionId);
      await following(sessionId);
      await other.drop();
      await following();
    });

    await t.step("each turn of a session that nobody watches is announced once, and opening repeats none", async () => {
      const sessionId = await stack.session({ open: false });
      for (const text of ["one", "two", "three"]) {
        await stack.prompt(sessionId, `!say ${text}`);
        await socket.next("s2c.notify", ({ body }) => body === text);
        if (text === "two") await following();
      }
      await following();
      const [other, fork] = [await stack.phone.connect(), await desktop.fork(sessionId)];
      for (const id of [sessionId, fork]) await other.open(id);
      await other.ask("c2s.session.sendPrompt", { sessionId: fork, text: "!say four" });
      await socket.next("s2c.notify", ({ body }) => body === "four");
      assert.deepEqual([noticesOf(sessionId), noticesOf(fork)], [["one", "two", "three"], ["four"]]);
      await other.drop();
    });

    await t.step("an answer that DSH ignored as late is refused, though DSH said ok", async () => {
      using link = await startStallingLink(front.url);
      await attach(`${link.url}/${new URL(front.url).search}`);
      const sessionId = await stack.session();
      await stack.prompt(sessionId, "!approve touch late");
      const { requestId } = await socket.next("s2c.pending.approval");
      // The bridge cannot hear of the desktop's answer before it has sent its own.
      const pinged = link.stall();
      await (await desktop.approval(sessionId))("rejected");
      const refusal = socket.refusal("c2s.approval.respond", { requestId, decision: "allow" });
      await pinged;
      link.flow();
      assert.equal(await refusal, "E_NOT_FOUND");
      await socket.event(sessionId, "turn.end");
      assert(!existsSync(join(stack.dsh.project, "late")));
      await attach(front.url);
    });

    await t.step("a new connection finds an old image, and the list's todos and usage", async () => {
      const sessionId = await stack.session();
      await stack.turn(sessionId, "!todos", { images: [{ mediaType: "image/png", data: PNG }] });
      const [{ attachmentId }] = (await socket.event(sessionId, "message.final")).data.attachments;
      await attach(front.url);
      const summary = (await socket.list()).find(({ id }) => id === sessionId);
      assert.deepEqual([summary.todos, summary.stats.turns], [{ done: 1, total: 3 }, 1]);
      assert.equal((await socket.ask("c2s.session.attachment", { sessionId, attachmentId })).data, PNG);
    });

    await t.step("a subagent is not followed, and its log can be read under its own kind of address", async () => {
      const parent = await stack.session({ open: false });
      await stack.prompt(parent, "!subagent !say child");
      await socket.next("s2c.notify", ({ sessionId }) => sessionId === parent);
      const { items } = await desktop.call("session/list", { _request: {} });
      const { sessionId } = items.find(({ origin }) => origin === "subagent");
      const page = await socket.ask("c2s.session.history", { sessionId, beforeSeq: 1000 }, "s2c.history.page");
      assert.deepEqual([page.messages.at(-1).text, noticesOf(sessionId)], ["child", []]);
    });

    await t.step("a missing endpoint turns off its capability and nothing else", async () => {
      const cases = [
        ["session/modelCatalog", "models"],
        ["workspace/archiveSession", "sessionManagement"],
        ["workspace/follow", "projectSelection"],
        ["session/control", "promptQueue"],
        ...host.front === "current" ? [["session/page"], ["changes.summary", "turnChanges"]] : [],
      ];
      for (const [endpoint, ...lost] of cases) {
        await using lacking = await startFront({ upstream: stack.dsh.url, mode: host.front, without: [endpoint] });
        await attach(lacking.url);
        const phone = await stack.phone.connect();
        const off = Object.entries(phone.welcome.capabilities).filter(([name, on]) =>
          !on && !/push|assistantStream/i.test(name)
        );
        assert.deepEqual(
          off.map(([name]) => name),
          host.front === "current"
            ? lost
            : [...lost, "sessionRestore", "jobControl", "schedules", "schedulesHost", "turnChanges"],
        );
        const sessionId = await stack.session();
        assert.equal((await stack.turn(sessionId, "hello")).ok, true);
        const page = await socket.ask("c2s.session.history", { sessionId, beforeSeq: 1000 }, "s2c.history.page");
        assert.equal(page.messages.at(-1).text, "ok");
        assert.deepEqual(lacking.violations, []);
      }
    });
  });
}
