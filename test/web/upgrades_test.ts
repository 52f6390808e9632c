// The web app when the bridge that serves it is upgraded.
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { existsSync, readFileSync } from "node:fs";
import { gunzipSync, gzipSync } from "node:zlib";
import { startWebLab, webApp } from "../../testkit/bridge/web_stack.ts";
import { browserTest, CHROMIUM } from "../../testkit/browser/chromium.ts";
import { reply } from "../../testkit/dsh/log_events.ts";
import { eventually } from "../../testkit/inbox.ts";
import { FIRST_WEB_APP } from "../../testkit/install.ts";

const textOf = (packed) => String(gunzipSync(Buffer.from(packed, "base64")));

/** The same app as another build: its scripts have other names, and its typesetter says which build it is of. */
function rebuilt(files, letter) {
  const [old, build] = [textOf(files["build.txt"]), letter.repeat(43)];
  const rename = (text) =>
    text.replaceAll(old, build).replace(/(chunk|secondary_screens)-(?=[A-Z\d]{8}\.js)/g, `$&${letter}`);
  const entries = Object.entries(files).map(([name, packed]) => {
    const mark = name === "math.js" ? `;globalThis.mathOf = "${letter}";` : "";
    return [rename(name), name.endsWith(".png") ? packed : gzipSync(rename(textOf(packed)) + mark).toString("base64")];
  });
  return Object.fromEntries(entries);
}

const buildOf = (page) => page.evaluate(() => document.querySelector("meta[name=build]")?.content[0]).catch(() => {});

for (const serviceWorkers of ["allow", "block"]) {
  browserTest(`an open app moves to a new version with its draft (service workers: ${serviceWorkers})`, async () => {
    let files = rebuilt(await webApp(), "a");
    await using web = await startWebLab({ webApp: () => Promise.resolve(files) }, { serviceWorkers });
    const { lab, app, app: { page, sees, tap } } = web;
    if (serviceWorkers === "allow") await eventually(() => page.evaluate(() => !!navigator.serviceWorker.controller));
    await tap(/Title of s1/);
    await app.box.fill("Half a thought");
    await page.locator("input[type=file]").setInputFiles({
      name: "notes.txt",
      mimeType: "",
      buffer: Buffer.from("Hi"),
    });

    files = rebuilt(await webApp(), "b");
    await lab.restart();
    await sees("A new version of the app is ready");
    await app.inspect("new-version");
    lab.dsh.log("s1", reply("So $x^2$ it is"));
    await page.locator("math").waitFor();
    // Without a worker there is only the bridge's own version to be had.
    const mathOf = serviceWorkers === "allow" ? "a" : "b";
    assert.deepEqual([await buildOf(page), await page.evaluate(() => globalThis.mathOf)], ["a", mathOf]);

    await tap("Back");
    await eventually(async () => await buildOf(page) === "b");
    await tap(/Title of s1/);
    await sees("notes.txt");
    assert.equal(await app.box.inputValue(), "Half a thought");
    await tap("Session details");
    await sees("Archive", "dialog");
    assert.equal(await page.locator(".banner").count(), 0);
  });
}

const ignore = !CHROMIUM || !existsSync(FIRST_WEB_APP);
Deno.test("the pairing, drafts and unsent prompts of the first release carry over", { ignore }, async () => {
  let files = JSON.parse(readFileSync(FIRST_WEB_APP, "utf8"));
  await using web = await startWebLab({ webApp: () => Promise.resolve(files) });
  const { lab, hop, app, app: { page, sees, tap } } = web;
  await page.evaluate(() => navigator.serviceWorker.ready);
  await tap(/Title of s1/);
  await app.idle();
  await sees("What should the agent do?");
  hop.swallow("up");
  await app.send("Never arrived");
  await sees("Sending…");
  await app.box.fill("还没写完");
  await page.locator("input[type=file]").setInputFiles({ name: "notes.txt", mimeType: "", buffer: Buffer.from("Hi") });
  await eventually(async () => /files of draft/.test(await app.stored()));
  assert.equal(await buildOf(page), undefined);

  files = await webApp();
  await lab.restart();
  // That release uses a new version from the start after the one that has fetched it.
  await page.evaluate(async () => {
    const registration = await (await navigator.serviceWorker.ready).update();
    const worker = registration.installing ?? registration.waiting ?? registration.active;
    while (worker.state !== "activated") await new Promise((resolve) => worker.onstatechange = resolve);
  });
  await page.reload();
  assert.notEqual(await buildOf(page), undefined);
  await sees("notes.txt");
  await sees("This did not arrive");
  assert.equal(await app.box.inputValue(), "还没写完");
  assert.deepEqual(lab.dsh.prompts, []);
  await tap("Send again");
  await eventually(() => lab.dsh.prompts.length === 1);
  assert.match(JSON.stringify(lab.dsh.prompts), /Never arrived/);
  assert.equal((await lab.admin.devices()).length, 1);
});
