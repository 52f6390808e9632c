// Two real DSHs on two origins in one app, in each browser engine.
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { startStack } from "../../testkit/bridge/stack.ts";
import { browserTest, startBrowser, startHop } from "../../testkit/browser/chromium.ts";
import { startEngine, testEachEngine } from "../../testkit/browser/engines.ts";
import { userOf } from "../../testkit/browser/user.ts";
import { eventually } from "../../testkit/inbox.ts";

const NAME = "an app adds a second computer, answers on each, and opens while its own is off";

async function startComputer(name) {
  await using parts = new AsyncDisposableStack();
  const stack = parts.use(await startStack({ bridgeFlags: ["--name", name] }));
  const hop = parts.use(await startHop(() => stack.bridge.localUrl));
  const [sessionId, log] = [await stack.session(), join(stack.dsh.project, "log")];
  const running = parts.move();
  return {
    stack,
    hop,
    link: async () => hop.link(await stack.cli.json("pair")),
    ask: (word) => stack.prompt(sessionId, `!approve echo ${word} >> log\n!say Done\n!say With${word}`),
    logged: () => existsSync(log) ? readFileSync(log, "utf8") : "",
    [Symbol.asyncDispose]: () => running.disposeAsync(),
  };
}

async function journey(app) {
  await using laptop = await startComputer("laptop");
  await using desk = await startComputer("desk");
  const { tap, type, sees } = app;
  await app.open(await laptop.link());
  await sees("No sessions yet");
  await tap("Settings");
  await tap("Add a computer");
  await type("Pairing link", await desk.link());
  // The page loads again on this tap, which `tap` could not confirm.
  await app.run(() => void setTimeout(() => document.querySelector("form").requestSubmit(), 100));
  await eventually(async () => /laptop\s+Connected\s+desk\s+Connected/.test(await app.text().catch(() => "")));

  await desk.ask("Desk");
  await laptop.ask("Laptop");
  await tap("2 waiting for you");
  await sees(/laptop[^]*echo Laptop[^]*desk[^]*echo Desk/);
  await tap("Allow");
  await eventually(() => desk.logged() === "Desk\n");
  assert.equal(laptop.logged(), "");
  await tap("laptop");
  await sees("1 waiting");
  await tap("Deny");
  await sees("Nothing is waiting");
  await tap("Back");
  await sees("DoneWithLaptop");
  await tap("DoneWithLaptop");
  await sees(/Idle[^]*DoneWithLaptop/);
  await tap("Back");
  await eventually(() => app.run(hasCopyOf, "conversation"));

  await desk.stack.socket.ask("c2s.workspace.create", { path: desk.stack.dsh.project }, "s2c.workspace.created");
  await tap("New session");
  await tap("desk");
  await tap(desk.stack.dsh.project);
  await sees(/desk[^]*What should the agent do/);
  await tap("Back");

  laptop.hop.goDown();
  await app.reload();
  await sees(/laptop\s+Out of reach/);
  await tap("DoneWithLaptop");
  await sees(/Last updated[^]*DoneWithLaptop/);
  await tap("Back");
  await desk.ask("Again");
  await tap("1 waiting for you");
  await tap("Allow");
  await eventually(() => desk.logged() === "Desk\nAgain\n");
  assert.equal(laptop.logged(), "");

  // The engine holds the page to the policy that the service worker has written.
  using third = await startHop(() => desk.stack.bridge.localUrl);
  const reaches = (url) => fetch(`${url}/phone/health`, { mode: "no-cors" }).then(() => true, () => false);
  assert.deepEqual([await app.run(reaches, desk.hop.url), await app.run(reaches, third.url)], [true, false]);
}

/** Runs in the page. */
async function hasCopyOf(kind) {
  const done = (request) => new Promise((resolve) => request.onsuccess = () => resolve(request.result));
  const database = await done(indexedDB.open("copies"));
  return (await done(database.transaction("copies").objectStore("copies").getAllKeys())).some((key) => key[2] === kind);
}

testEachEngine(NAME, async (_, engine) => {
  await using app = await startEngine(engine);
  await journey(app);
});

browserTest(`${NAME} in Chromium`, async () => {
  await using browser = await startBrowser();
  const { page } = await browser.newPhone();
  const actions = {
    pointerMove: ({ x, y }) => page.mouse.move(x, y),
    pointerDown: () => page.mouse.down(),
    pointerUp: () => page.mouse.up(),
    keyDown: ({ value }) => page.keyboard.insertText(value),
    keyUp() {},
  };
  const driver = {
    open: (url) => page.goto(url),
    reload: () => page.reload(),
    evaluate: (expression) => page.evaluate(expression),
    async perform(source) {
      for (const action of source.actions) await actions[action.type](action);
    },
  };
  await journey({ ...driver, ...userOf(driver) });
  assert(browser.takeErrors().every((error) => /Content Security Policy/.test(error)));
});
