// From the pairing link to an archived session, on the real DSH.
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { startWebStack } from "../../testkit/bridge/web_stack.ts";
import { browserTest } from "../../testkit/browser/chromium.ts";
import { eventually } from "../../testkit/inbox.ts";

const REPLY = `The redirect drops its **query string**. The fix is one line in \`login.ts\`:

\`\`\`ts
redirect(next + url.search);
\`\`\`

| Case | Before | After |
| - | - | - |
| \`/a?b=1\` | lost | kept |

- See [the notes](https://example.com/notes)
- [x] Tests pass`;

browserTest("a phone pairs, and works with DSH from the web app", async (t) => {
  await using web = await startWebStack();
  const { stack, hop } = web;
  const app = await web.browser.newPhone({ permissions: ["clipboard-read", "clipboard-write"] });
  const { page, tap, sees, send } = app;
  const project = join(stack.dsh.project, "shop");
  mkdirSync(join(project, "src"), { recursive: true });
  writeFileSync(join(project, "login.ts"), "const next = target();\nredirect(next);\nlog(next);\n");

  await t.step("a pasted link pairs, with a key that cannot be read", async () => {
    await page.goto(hop.url);
    await sees("Scan the code");
    await app.inspect("pair");
    const { stdout, stderr } = await stack.cli.run("pair", "--qr", "--web");
    assert.match(stdout + stderr, /█[^]*https:\/\/127\.0\.0\.1:\d+\/#pair\?c=[^]*self-signed[^]*--public-url/);
    await page.getByLabel("Pairing link").fill(` ${/https:\S+/.exec(stdout)[0]}\n`);
    await tap("Pair");
    await sees("No sessions yet");
    await app.inspect("empty");
    const key = await page.evaluate(async () => {
      const done = (request) => new Promise((resolve) => request.onsuccess = () => resolve(request.result));
      const db = await done(indexedDB.open("keyval-store"));
      const { keys } = await done(db.transaction("keyval").objectStore("keyval").get("identity"));
      return crypto.subtle.exportKey("pkcs8", keys.privateKey).catch(({ name }) => name);
    });
    assert.equal(key, "InvalidAccessError");
    assert.match((await stack.cli.json("devices"))[1].deviceName, /^Chrome on /);
  });

  await t.step("a session starts in a folder that is picked", async () => {
    await stack.socket.ask("c2s.workspace.create", { path: stack.dsh.project }, "s2c.workspace.created");
    await tap("New session");
    await sees("Another folder…");
    await app.inspect("new-session");
    await tap("Another folder…");
    let at = await page.locator(".path").innerText();
    while (at !== project) {
      await tap(project.startsWith(`${at}/`) ? project.slice(at.length + 1).split("/")[0] : "Parent folder");
      at = await eventually(() => page.locator(".path").innerText().then((path) => path !== at && path));
    }
    await app.inspect("folders");
    await tap("Use this folder");
    await sees("What should the agent do?");
    await sees("shop", ".heading");
  });

  await t.step("a draft survives a reload, with its photo scaled down and its document", async () => {
    await app.box.fill("Why is this 登录 broken?");
    const photo = await page.evaluate(() => {
      const canvas = Object.assign(document.createElement("canvas"), { width: 4032, height: 3024 });
      const context = canvas.getContext("2d");
      context.fillStyle = context.createLinearGradient(0, 0, 4032, 3024);
      ["teal", "gold"].forEach((colour, at) => context.fillStyle.addColorStop(at, colour));
      context.fillRect(0, 0, 4032, 3024);
      return canvas.toDataURL("image/jpeg").split(",")[1];
    });
    const file = (name, mimeType, ...bytes) => ({ name, mimeType, buffer: Buffer.from(...bytes) });
    await page.locator("input[type=file]").setInputFiles([
      file("photo.jpg", "image/jpeg", photo, "base64"),
      file("notes.md", "text/markdown", "\ufeff# Notes\r\n"),
      file("wide.txt", "text/plain", "\ufeffNotes", "utf16le"),
      file("long.txt", "text/plain", "字".repeat(400_000)),
      file("broken.png", "image/png", "not a picture"),
    ]);
    await sees(
      /wide.txt: only images and UTF-8 text.*long.txt: a document can have at most.*broken.png: this browser/s,
    );
    await page.reload();
    await sees("notes.md");
    assert.equal(await app.box.inputValue(), "Why is this 登录 broken?");
    await app.inspect("draft");
    await tap("Send");
    await sees("Accepted");
    await sees("ok", ".markdown");
    await sees("notes.md", ".row.user");
    const image = page.locator(".picture img");
    assert.deepEqual(await image.evaluate((it) => it.decode().then(() => [it.naturalWidth, it.naturalHeight])), [
      2000,
      1500,
    ]);
    assert.deepEqual([await app.box.inputValue(), await app.texts(".bubble")], ["", ["Why is this 登录 broken?"]]);
    await app.inspect("photo");
  });

  await t.step("a turn shows its thinking, tools, diff, todos and Markdown", async () => {
    const edit = {
      file_path: join(project, "login.ts"),
      old_string: "redirect(next);\nlog(next);",
      new_string: "redirect(next + url.search);\nlog(next);",
    };
    await app.idle();
    await send([
      "!think The query string is dropped.",
      "!todos",
      `!tool read ${JSON.stringify({ file_path: edit.file_path })}`,
      `!tool edit ${JSON.stringify(edit)}`,
      "!bash exit 3",
      `!text ${JSON.stringify(REPLY)}`,
    ].join("\n"));
    await sees("Tests pass", ".markdown");
    await app.idle();
    await page.locator("summary", { hasText: "Used 1 tool, read 1 file" }).click();
    await sees("To-do list", ".run");
    assert.deepEqual(await page.locator(".outcome").evaluateAll((all) => all.map((it) => it.dataset.state)), [
      "ok",
      "ok",
      "ok",
      "error",
    ]);
    await tap("Copy");
    await sees("Copied");
    assert.equal(await page.evaluate(() => navigator.clipboard.readText()), "redirect(next + url.search);");
    await app.inspect("reply");
    assert.equal(await page.locator(".folded").count(), 0);
    for (const name of ["Thinking", "Edited", "1/3"]) await page.locator("summary", { hasText: name }).last().click();
    await sees("The query string is dropped.", ".folded");
    await page.locator(".tool-body ins").waitFor();
    assert.deepEqual([await app.texts(".tool-body del"), await app.texts(".tool-body ins")], [["redirect(next);"], [
      "redirect(next + url.search);",
    ]]);
    assert.deepEqual(await app.texts(".todos li"), ["Read", "Fix", "Test"]);
    await app.inspect("unfolded");
    await page.locator(".todos summary").click();
    await page.locator("summary", { hasText: "Context" }).first().click();
    await page.locator(".system .folded").waitFor();
  });

  await t.step("an approval shows all of its command and its risk, in the inbox too", async () => {
    const command = `rm -rf build # ${"long ".repeat(150)}\u202e; echo ran >> log`.replace(" # ", "; : ");
    await send(`!approve ${command}`);
    await sees("Destructive");
    assert.deepEqual(await app.texts(".command pre"), [command.replace("\u202e", "U+202E")]);
    const { y } = await page.locator(".command").boundingBox();
    assert(y > 56, "The start of a long command is in view");
    await tap("Back");
    await sees("Needs approval", ".session");
    await app.inspect("list");
    await tap("1 waiting for you");
    await app.button("Allow").click({ trial: true });
    await app.inspect("inbox");
    await tap("Allow");
    await sees("Nothing is waiting for you.");
    await tap("Back");
    await sees("Finished", ".session");
    assert.equal(readFileSync(join(project, "log"), "utf8"), "ran\n");
  });

  await t.step("questions take one choice, several, and free text", async () => {
    await app.press(page.locator(".session"));
    await send("!ask");
    for (const label of ["B", "A Small", "Docs", "Tests"]) {
      await app.press(page.getByRole(/^[AB]/.test(label) ? "radio" : "checkbox", { name: label, exact: true }));
    }
    await page.getByLabel("Your answer").fill("No");
    await app.inspect("question");
    await tap("Answer");
    await app.lacks(".card");
    await app.idle();
    const sessionId = new URL(page.url()).hash.slice("#s/".length);
    const { messages } = await stack.socket.open(sessionId);
    assert.match(messages.findLast(({ tool }) => tool).tool.summary, /plan → A extras → Docs, Tests/);
  });

  await t.step("prompts that are sent during a turn wait, and can be removed or added to it", async () => {
    await send("!say Still at it\n!wait queue");
    await sees("Still at it", ".markdown");
    for (const text of ["Then the docs", "Never mind", "Use tabs"]) {
      await app.box.fill(text);
      await tap("Send after this turn");
      await sees(text, ".queue");
    }
    const item = (text) => page.getByRole("listitem").filter({ hasText: text });
    await app.press(item("Never mind").getByLabel("Remove from the queue"));
    await app.press(item("Use tabs").getByLabel("Add to this turn"));
    await sees("Joins this turn at its next step");
    await app.box.fill("And one more");
    await app.inspect("queue");
    await page.reload();
    await sees("Then the docs", ".queue");
    stack.model.release("queue");
    await app.lacks(".queue");
    await sees("Then the docs", ".row.user");
    await app.idle();
    await app.lacks(".outgoing");
    assert.deepEqual((await app.texts(".row.user .bubble")).slice(-2), ["Use tabs", "Then the docs"]);
  });

  await t.step("a turn can be stopped, and a failure is shown", async () => {
    await send("!say Working on it\n!hang");
    await sees("Working on it", ".markdown");
    await tap("Stop");
    await app.idle();
    await send("!fail 400");
    await page.locator(".row.error").waitFor();
    await sees("Failed", ".heading");
  });

  await t.step("a session is renamed, given a model and an effort, found and archived", async () => {
    await tap("Session details");
    await page.getByLabel("Name", { exact: true }).fill("Fix the 登录 redirect");
    await tap("Save");
    await sees("Fix the 登录 redirect", ".heading");
    assert.match(await page.locator(".usage").innerText(), /Turns\s+8\s+Input tokens\s+[1-9]/);
    await app.inspect("details");
    await tap("Close");
    await tap(/^Model/);
    const sessionId = new URL(page.url()).hash.slice("#s/".length);
    const current = async () =>
      (await stack.socket.ask("c2s.session.models", { sessionId }, "s2c.session.models")).current;
    for (const name of [/^Model/, /^Reasoning effort/]) {
      const [before, picker] = [await current(), page.getByRole("combobox", { name })];
      await picker.selectOption(await picker.locator("option:not(:checked)").last().getAttribute("value"));
      await eventually(async () => JSON.stringify(await current()) !== JSON.stringify(before));
    }
    await app.inspect("model");
    await tap("Close");
    await tap("Back");
    await page.getByLabel("Search").fill("nothing");
    await sees("No message matches.");
    await page.getByLabel("Search").fill("SHOP 登录");
    await app.press(page.locator(".session"));
    await tap("Session details");
    await tap("Archive");
    await sees("Archive this session?");
    await tap("Archive");
    await page.getByLabel("Search").waitFor();
    await app.lacks(".session");
  });

  await t.step("it speaks Chinese, and unpairs", async () => {
    await tap("Settings");
    await app.inspect("settings");
    await page.getByLabel("Language").selectOption("zh");
    await sees("还没有会话");
    assert.equal(await page.locator("html").getAttribute("lang"), "zh-CN");
    await tap("设置");
    await tap("解除配对");
    await sees("草稿也会被删除");
    await app.inspect("settings-zh");
    await tap("解除配对");
    await sees("Scan the code");
    assert.equal((await stack.cli.json("devices")).length, 1);
  });
});
