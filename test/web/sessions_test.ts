// The list of sessions, the search inside them and the archive, and starting, forking and exporting a session.
import assert from "node:assert/strict";
import { existsSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { HostError } from "../../src/host/errors.ts";
import { SCOPES } from "../../src/protocol/constants.ts";
import { Search } from "../../src/web/state/search.ts";
import { readTypedPath } from "../../src/web/state/typed_path.ts";
import { startWebLab, startWebStack } from "../../testkit/bridge/web_stack.ts";
import { browserTest } from "../../testkit/browser/chromium.ts";
import { FakeDsh, hostSession } from "../../testkit/dsh/fake_dsh.ts";
import { reply, toolCall, turnEnd, turnStart, user } from "../../testkit/dsh/log_events.ts";
import { eventually } from "../../testkit/inbox.ts";

/** The payloads of the requests of one type that the page sends on the connections that it makes from now on. */
function requestsOf(page, wanted) {
  const payloads = [];
  page.on("websocket", (socket) =>
    socket.on("framesent", (frame) => {
      const { type, payload } = JSON.parse(frame.payload);
      if (type === wanted) payloads.push(payload);
    }));
  return payloads;
}

const becomes = async (read, wanted) => {
  await eventually(async () => JSON.stringify(await read()) === JSON.stringify(wanted)).catch(() => {});
  assert.deepEqual(await read(), wanted);
};

Deno.test("a folder's path is read as people type and paste it", () => {
  const cases = {
    "": "/home/me/work|",
    "app": "/home/me/work|app",
    "~": "/home/me|",
    " '~/code/My App' \n": "/home/me/code/|My App",
    "/srv/My\\ App/ ": "/srv/My App/|",
    "“～／ｃｏｄｅ／项目（旧）”　": "/home/me/code/|项目（旧）",
    "～、code、。config": "/home/me/code/|.config",
    "一、文档": "/home/me/work|一、文档",
    "..": "/home/me/work/../|",
  };
  for (const [typed, read] of Object.entries(cases)) {
    assert.equal(readTypedPath(typed, { from: "/home/me/work", home: "/home/me" }).join("|"), read);
  }
  assert.deepEqual(readTypedPath('"D:\\code\\app"', { from: "C:\\me", home: "C:\\me" }), ["D:/code/", "app"]);
});

Deno.test("a search for a common word stops by itself, and shows at most 300 hits", async () => {
  let seq = 0;
  const request = () => Promise.resolve({ hits: Array.from({ length: 20 }, () => ({ seq: seq++ })), cursor: "more" });
  const search = new Search({ request }, "the");
  const counts = [];
  while (search.state.value !== "full") {
    search.run();
    await eventually(() => search.state.value !== "running");
    counts.push(search.found.value.hits.length);
  }
  assert.deepEqual(counts, [40, 80, 120, 160, 200, 240, 280, 300]);
});

browserTest("among 65 sessions, the list shows what needs the user, and finds what was said", async (t) => {
  const ids = Array.from({ length: 65 }, (_, at) => `s${at + 1}`);
  const dsh = new FakeDsh(
    ids.map((id, at) => hostSession(id, { updatedAt: 100 - at, cwd: at % 2 ? "/shop" : "/api" })),
  );
  for (const id of ids) dsh.log(id, turnStart(), user(`Greet ${id}`), reply(`你好世界朋友, from ${id}`), turnEnd());
  const connect = dsh.connect.bind(dsh);
  const unarchiveSession = ({ sessionId }) =>
    dsh.emit({ type: "archived", archivedSessionIds: ["s3", "s4"].filter((id) => id !== sessionId) });
  dsh.connect = async () => ({ ...await connect(), unarchiveSession });
  await using web = await startWebLab({ dsh });
  const { lab, hop, app, app: { page, sees, tap } } = web;
  const [asked, searches] = ["lastReplies", "search"].map((name) => requestsOf(page, `c2s.sessions.${name}`));
  const row = (id) => page.locator(`[data-id=${id}]`);
  const first = () => page.locator(".sessions > div .session").evaluateAll((rows) => rows.map((it) => it.dataset.id));
  const counts = () => app.texts(".needs strong");
  const project = (sessionId, values) =>
    dsh.emit({ type: "projection", sessionId, projections: { asOfSeq: 9, values } });
  const finish = (id, text) => dsh.log(id, turnStart(), user("Go on"), reply(text), turnEnd());

  await t.step("a new phone has nothing unseen, and reads the last replies only of the rows in view", async () => {
    await sees("from s1", ".session");
    await page.reload();
    await sees("from s9", ".session");
    assert.deepEqual([await first(), await counts()], [[], []]);
    assert.doesNotMatch(await page.locator(".home").innerText(), /Idle/);
    await row("s64").scrollIntoViewIfNeeded();
    await sees("from s64", ".session");
    await row("s1").scrollIntoViewIfNeeded();
    const all = asked.flatMap(({ sessionIds }) => sessionIds);
    assert.equal(new Set(all).size, all.length);
    assert(!all.includes("s65") && all.length < 30, all.join());
  });

  await t.step("what waits, failed, works or has finished comes first, and a count filters", async () => {
    finish("s60", "All 12 tests pass.");
    finish("s61", "Renamed it.");
    dsh.log("s49", turnStart(), toolCall("c1", "npm test"));
    project("s49", { permissions: { currentValue: "danger-full-access" } });
    dsh.log("s50", turnStart(), turnEnd({ kind: "error", error: { message: "No credit" } }));
    dsh.askQuestion("s51", "q1");
    dsh.emit({ type: "jobs", sessionId: "s52", jobs: [{ id: "j", label: "sleep", status: "running", startedAt: 1 }] });
    await becomes(first, ["s51", "s50", "s49", "s52", "s60", "s61"]);
    assert.deepEqual(await counts(), ["1", "1", "2", "2"]);
    await sees("Which?", "[data-id=s51]");
    await sees("npm test", "[data-id=s49]");
    await sees("Full access", "[data-id=s49]");
    await sees("1 job", "[data-id=s52]");
    assert.match(await row("s60").innerText(), /Finished\s+shop\s+All 12 tests pass/);
    await app.inspect("needs");
    await tap("2 Unseen");
    await becomes(() => app.texts(".session .title"), ["Title of s60", "Title of s61"]);
    await tap("2 Unseen");
  });

  await t.step("a tap on a row that has just moved opens nothing", async () => {
    await page.evaluate(() => {
      const row = document.querySelector("[data-id=s61]");
      const top = row.offsetTop;
      // The tap is made before the move, and lands after it.
      const tap = new MouseEvent("click", { bubbles: true, cancelable: true });
      globalThis.tapped = new Promise((resolve) =>
        new MutationObserver((_, observer) => {
          if (row.offsetTop === top) return;
          observer.disconnect();
          resolve(row.dispatchEvent(tap));
        }).observe(document.body, { subtree: true, childList: true })
      );
    });
    dsh.settle("q1");
    assert.deepEqual(await page.evaluate(async () => [await tapped, location.hash]), [false, ""]);
  });

  await t.step("a session is seen once it is open on a visible page, and that outlasts a reload", async () => {
    for (const id of ["s50", "s60"]) {
      await app.press(row(id));
      await sees(`from ${id}`, ".transcript");
      if (id === "s50") await tap("Back");
    }
    await becomes(first, ["s49", "s52", "s61"]);
    await app.setHidden(true);
    finish("s60", "One more thing.");
    await becomes(first, ["s49", "s52", "s60", "s61"]);
    await app.setHidden(false);
    await becomes(first, ["s49", "s52", "s61"]);
    await tap("Back");
    await page.reload();
    await becomes(first, ["s49", "s52", "s61"]);
    await sees("Failed", "section [data-id=s50]");
    await tap("1 Unseen");
    await tap("Mark all as seen");
    await becomes(first, ["s49", "s52"]);
    await sees("Title of s61", "section");
  });

  const field = page.getByRole("searchbox");
  const hits = () => app.texts(".hit .title");

  await t.step("a search waits for the input method, and stops by itself", async () => {
    await page.clock.install();
    const keyboard = await page.context().newCDPSession(page);
    await field.focus();
    await keyboard.send("Input.imeSetComposition", { text: "shi jie", selectionStart: 7, selectionEnd: 7 });
    await app.settled();
    await page.clock.runFor(1000);
    await keyboard.send("Input.insertText", { text: "世界" });
    await app.button("Go on").waitFor();
    assert.deepEqual(new Set(searches.map(({ query }) => query)), new Set(["世界"]));
    assert.deepEqual(new Set(await app.texts(".hit mark")), new Set(["世界"]));
    const found = await hits();
    assert.equal(found[0], "Title of s60");
    await sees(`Searched ${found.length} of 65`);
    await app.inspect("search");
  });

  await t.step("Back from a result returns to the same place among the same results", async () => {
    const [found, hit] = [await hits(), page.locator(".hit").filter({ hasText: "Title of s20" })];
    await hit.scrollIntoViewIfNeeded();
    const box = await hit.boundingBox();
    await hit.click();
    await sees("from s20", ".transcript");
    assert.equal(new URL(page.url()).hash, "#s/s20/at?seq=2");
    await page.goBack();
    await hit.waitFor();
    assert.deepEqual([await hits(), await hit.boundingBox()], [found, box]);
  });

  await t.step("it goes on after the bridge has forgotten it, and shows no result twice", async () => {
    await lab.restart();
    dsh.faults.page = (request, usual) =>
      request.sessionId === "s65" ? Promise.reject(new HostError("not-found", "Gone")) : usual(request);
    await tap("Go on");
    await sees("Searched 65 of 65");
    await sees("DSH could not read 1 of the sessions.");
    const found = await hits();
    assert.deepEqual([found.length, new Set(found).size], [64, 64]);
  });

  await t.step("it can be cancelled, and carries on after a drop", async () => {
    const held = Promise.withResolvers();
    dsh.faults.page = (request, usual) => held.promise.then(() => usual(request));
    searches.length = 0;
    await field.fill("s64");
    await sees("Title of s64", ".session");
    await tap("Cancel");
    await tap("Search them");
    await app.button("Cancel").waitFor();
    assert.equal(searches.length, 1);
    hop.cut();
    await eventually(() => searches.length === 2);
    held.resolve();
    await sees("Searched 65 of 65");
    assert.deepEqual(await app.texts(".hit small"), ["你好世界朋友, from s64", "YouGreet s64"]);
  });

  await t.step("an archived session is read and restored, in Chinese on a narrow phone", async () => {
    dsh.emit({ type: "archived", archivedSessionIds: ["s3", "s4"] });
    const phone = await web.browser.newPhone({ locale: "zh-CN", viewport: { width: 320, height: 568 } });
    await phone.page.goto(hop.link(await lab.admin.invite(SCOPES)));
    await phone.tap("已归档的会话");
    await phone.tap(/Title of s4/);
    await phone.sees("from s4", ".transcript");
    await phone.tap("返回");
    await phone.inspect("archive-zh");
    await phone.tap("恢复");
    await becomes(() => phone.texts(".archive span.line"), ["Title of s3"]);
    await phone.tap("返回");
    await phone.sees("Title of s4", ".session");
  });
});

browserTest("a session is started with its options, forked and exported", async (t) => {
  await using web = await startWebStack();
  const { stack, stack: { socket, dsh: { home, project } }, hop } = web;
  const addProject = (path) => socket.ask("c2s.workspace.create", { path }, "s2c.workspace.created");
  const gone = join(home, "gone");
  for (const folder of [gone, join(home, ".secret")]) mkdirSync(folder);
  await Promise.all([project, gone].map(addProject));
  rmSync(gone, { recursive: true });
  const app = await web.pairedApp();
  const { page, sees, tap } = app;
  const listed = async () => (await socket.ask("c2s.sessions.list", {}, "s2c.sessions.snapshot")).sessions;
  async function opened() {
    await app.lacks("dialog");
    const id = new URL(page.url()).hash.slice("#s/".length);
    return (await listed()).find((session) => session.id === id);
  }
  /** The bridge makes the session, and its reply never reaches the app. */
  async function loseReplyTo(name) {
    const before = (await listed()).length;
    await app.settled();
    hop.swallow("down");
    await tap(name);
    await eventually(async () => (await listed()).length > before);
    hop.cut();
    await sees("The connection dropped");
    await app.lacks(".connecting");
  }
  const choose = (name, label) => page.getByRole("combobox", { name }).selectOption({ label });

  await t.step("a project whose folder is gone says so", async () => {
    await tap("New session");
    assert(await app.button(/^gone Its folder is gone/).isDisabled());
  });

  await t.step("full access needs a confirmation, and a lost reply makes no second session", async () => {
    await page.getByText("Options").click();
    await page.getByRole("switch").check();
    await choose("Preset", "Minimal");
    assert.deepEqual([await page.getByRole("switch").isChecked(), await page.getByRole("switch").isDisabled()], [
      false,
      true,
    ]);
    await choose("Preset", "Code");
    await page.getByRole("switch").check();
    await choose("Model", "Pro");
    await choose("Permission mode", "Full access");
    await sees("Switch to Full access?");
    assert(await app.button(/^project/).isDisabled());
    await app.inspect("new-options");
    await tap("Use Full access");
    await page.getByText("Options").click();
    await sees("Code · Full access · Plan mode · Pro");
    await loseReplyTo(/^project/);
    await tap(/^project/);
    const { id: sessionId } = await opened();
    await becomes(async () => (await listed()).map(({ modes }) => [modes.permission, modes.plan.active]), [
      ["danger-full-access", true],
    ]);
    const { current } = await socket.ask("c2s.session.models", { sessionId }, "s2c.session.models");
    assert.equal(current.model, "deepseek-v4-pro");
    await tap("Back");
  });

  await t.step("a session whose mode DSH has refused is not opened", async () => {
    await page.evaluate(() => {
      const { send } = WebSocket.prototype;
      WebSocket.prototype.send = function (text) {
        send.call(this, text.replace("/permission read-only", "/permission unknown"));
      };
    });
    await tap("New session");
    await page.getByText("Options").click();
    await choose("Permission mode", "Read only");
    await tap(/^project/);
    await sees("an option could not be set", "dialog");
    await choose("Permission mode", "Default");
  });

  await t.step("a folder can be hidden, typed or new", async () => {
    await tap("Another folder…");
    await tap("project");
    await sees(project, ".path");
    await sees("No folders in here.");
    await tap("Parent folder");
    await app.button("project").waitFor();
    assert.equal(await app.button(".secret").count(), 0);
    await tap("Show hidden folders");
    await app.button(".secret").waitFor();
    await page.getByRole("textbox").fill("“～／project／新 app／” ");
    await sees("Make the folder “新 app”");
    await app.inspect("new-folder");
    await tap(/^Make the folder/);
    const { workspacePath, modes } = await opened();
    assert.deepEqual([workspacePath, modes.permission], [join(project, "新 app"), "workspace-write"]);
    assert.deepEqual([existsSync(workspacePath), existsSync(gone)], [true, false]);
  });

  await t.step("a fork ends with the chosen turn, and is made once", async () => {
    const { id } = await opened();
    await socket.open(id);
    for (const text of ["First\n!bash true\n!say One", "Second\n!say Two"]) await stack.turn(id, text);
    await stack.prompt(id, "Third\n!say Three\n!hang");
    await sees("Three", ".markdown");
    await tap("Session details");
    await tap("Fork from a turn");
    await becomes(async () => (await app.texts("dialog li")).map((text) => text.split(" ")[0]), ["Second", "First"]);
    await loseReplyTo(/^First/);
    await tap(/^First/);
    assert.notEqual((await opened()).id, id);
    await becomes(() => app.texts(".transcript .markdown"), ["One"]);
    assert.equal((await listed()).length, 4);
  });

  await t.step("it is saved as Markdown and as a ZIP", async () => {
    for (const [format, name, content] of [[/^Markdown/, /\.md$/, /First[^]*\nOne/], [/^ZIP/, /\.zip$/, /^PK/]]) {
      await tap("Session details");
      await tap("Export");
      await tap(format);
      const [download] = await Promise.all([page.waitForEvent("download"), tap("Save")]);
      assert.match(download.suggestedFilename(), name);
      assert.match(readFileSync(await download.path(), "utf8"), content);
      await page.goBack();
    }
  });

  await t.step("the archive says that this DSH cannot restore", async () => {
    await socket.ask("c2s.session.archive", { sessionId: (await opened()).id }, "s2c.session.archived");
    await page.goto(`${hop.url}/#archive`);
    await sees("cannot restore a session");
    assert.equal(await app.button("Restore").count(), 0);
  });
});
