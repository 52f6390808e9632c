// Pairing, unpairing and losing access: whenever one of them goes wrong, the app names the cause.
import assert from "node:assert/strict";
import { SCOPES } from "../../src/protocol/constants.ts";
import { startWebLab } from "../../testkit/bridge/web_stack.ts";
import { browserTest } from "../../testkit/browser/chromium.ts";
import { hostSession } from "../../testkit/dsh/fake_dsh.ts";
import { eventually } from "../../testkit/inbox.ts";

browserTest("pairing in the web app", async (t) => {
  await using web = await startWebLab();
  const { lab, hop, app, app: { page, sees, tap } } = web;
  const newLink = async (scopes = SCOPES) => hop.link(await lab.admin.invite(scopes));
  const deviceCount = async () => (await lab.admin.devices()).length;
  /** Runs `use` on another phone, and closes that. */
  async function onNewPhone(use, options) {
    const phone = await web.browser.newPhone(options);
    await use(phone).finally(() => phone.page.context().close());
  }

  await t.step("a sheet closes when the route changes under it, and on Back", async () => {
    for (const sheet of ["Settings", "New session"]) {
      await tap(sheet);
      await page.evaluate(() => navigator.serviceWorker.dispatchEvent(new MessageEvent("message", { data: "#s/s1" })));
      await tap("Back");
      await tap(sheet);
      await page.locator("dialog").waitFor();
      await page.goBack();
      await app.lacks("dialog");
      assert.equal(page.url(), `${hop.url}/`);
    }
  });

  await t.step("a phone that is offline is told so, and cannot claim to have unpaired", async () => {
    const before = await deviceCount();
    await page.context().setOffline(true);
    hop.goDown();
    await sees("This phone is offline");
    await tap("Settings");
    await tap("Unpair this device");
    await sees("drafts are deleted");
    await tap("Unpair this device");
    await sees("this device is still paired");
    await app.inspect("unpair-offline");
    await tap("Close");
    await page.context().setOffline(false);
    await sees("Cannot reach the bridge");
    hop.isDown = false;
    await app.lacks(".banner");
    assert.equal(await deviceCount(), before);
  });

  await t.step("a revoked phone keeps no title and no draft, and is told that a used link is used", async () => {
    const link = await newLink();
    const paired = page.waitForResponse("**/phone/pair");
    await page.goto(link);
    await paired;
    await tap(/Title of s1/);
    await app.box.fill("A secret");
    lab.dsh.askQuestion("s1", "q1");
    await page.getByLabel("Something else").fill("Another");
    await lab.admin.revoke((await lab.admin.devices())[0].deviceId);
    await sees("This device is no longer paired");
    lab.dsh.settle("q1");
    assert.deepEqual(await page.evaluate(() => [document.title, { ...localStorage }]), ["bridge", {}]);
    await page.goto(link);
    await sees("That code has expired, has been used");
    await page.goto(await newLink());
    await tap(/Title of s1/);
    assert.equal(await app.box.inputValue(), "");
  });

  await t.step("a phone whose key the bridge does not know is told so, and keeps its draft", async () => {
    await app.box.fill("Not lost");
    await page.evaluate(async () => {
      const done = (request) => new Promise((resolve) => request.onsuccess = () => resolve(request.result));
      const db = await done(indexedDB.open("keyval-store"));
      const store = db.transaction("keyval", "readwrite").objectStore("keyval");
      await done(store.put({ ...await done(store.get("identity")), deviceId: "unknown" }, "identity"));
    });
    await page.reload();
    await sees("The bridge does not know this device");
    await app.inspect("not-paired");
    await page.goto(await newLink());
    await tap(/Title of s1/);
    assert.equal(await app.box.inputValue(), "Not lost");
    await app.box.fill("");
  });

  await t.step("a card shows every argument of a tool that it does not know", async () => {
    const data = { callId: "both", name: "novel", arguments: JSON.stringify({ command: "ls", code: "wipe()" }) };
    lab.dsh.log("s1", { type: "tool/call", data });
    lab.dsh.askApproval("s1", "both", "both", "novel");
    await sees("wipe()", ".card");
    lab.dsh.settle("both");
  });

  await t.step("a link works with spaces or without its #, and a mistyped one is called so", async () => {
    await onNewPhone(async (phone) => {
      for (
        const mistype of [(link) => link.replace(/.$/, (last) => last === "A" ? "B" : "A"), (link) => link.slice(0, -5)]
      ) {
        await phone.page.goto("about:blank");
        await phone.page.goto(mistype(await newLink()));
        await phone.sees("That link is mistyped");
      }
      await phone.page.getByLabel("Language").selectOption("zh");
      await phone.sees("此链接有误");
      await phone.inspect("mistyped-zh");
      await phone.page.goto((await newLink()).replace("#", "").replace(/c=.{9}/, "$&%20"));
      await phone.sees("Title of s1");
    });
  });

  await t.step("plain http names the cause", async () => {
    await onNewPhone(async (phone) => {
      // Any name but a loopback one makes the context insecure. No request leaves the browser under this one.
      await phone.page.route("http://desk.test/**", async (route) => {
        const response = await fetch(route.request().url().replace("http://desk.test", hop.url));
        await route.fulfill({ contentType: response.headers.get("content-type"), body: await response.text() });
      });
      await phone.page.goto((await newLink()).replace(hop.url, "http://desk.test"));
      await phone.sees("This page needs an");
      assert.equal(await phone.page.locator(".fault").count(), 0);
    });
  });

  await t.step("a pairing whose reply is lost needs no new code, and leaves one device", async () => {
    for (const isCutOff of [false, true]) {
      const before = await deviceCount();
      await onNewPhone(async (phone) => {
        await phone.page.route("**/phone/pair", async (route) => {
          await route.fetch();
          hop.isDown = isCutOff;
          if (isCutOff) hop.cut();
          await route.abort();
        });
        await phone.page.goto(await newLink());
        if (isCutOff) {
          await phone.sees("Cannot reach the bridge");
          hop.isDown = false;
          await phone.page.reload();
        }
        await phone.sees("Title of s1");
      }, { serviceWorkers: "block" });
      assert.equal(await deviceCount(), before + 1);
    }
  });

  await t.step("a tab that hears late of an unpairing leaves the pairing that was made since", async () => {
    await onNewPhone(async (phone) => {
      await phone.page.goto(await newLink());
      await phone.sees("Title of s1");
      const late = await phone.page.context().newPage();
      // It neither connects nor hears of other tabs, as if the browser had suspended it.
      await late.addInitScript(() => {
        WebSocket.prototype.send = () => {};
        Object.defineProperty(BroadcastChannel.prototype, "onmessage", { set: (hear) => globalThis.hear = hear });
      });
      await late.goto(hop.url);
      await late.locator(".home").waitFor();
      await phone.page.bringToFront();
      await phone.tap("Settings");
      await phone.tap("Unpair this device");
      await Promise.all([phone.page.waitForEvent("load"), phone.tap("Unpair this device")]);
      await phone.page.goto(await newLink());
      await phone.tap(/Title of s1/);
      await phone.box.fill("Written since");
      await Promise.all([late.waitForEvent("load"), late.evaluate(() => void hear({ data: { removed: "" } }))]);
      await phone.page.reload();
      assert.equal(await phone.box.inputValue(), "Written since");
    });
  });

  await t.step("with localStorage blocked the app works, and with all storage blocked it says so", async () => {
    const block = (name) =>
      Object.defineProperty(globalThis, name, {
        get() {
          throw new DOMException("Access is denied", "SecurityError");
        },
      });
    await onNewPhone(async (phone) => {
      await phone.page.addInitScript(block, "localStorage");
      await phone.page.goto(await newLink());
      await phone.tap(/Title of s1/);
      await phone.send("Still works");
      await eventually(() => lab.dsh.prompts.length === 1);
      await phone.page.addInitScript(block, "indexedDB");
      await phone.page.goto("about:blank");
      await phone.page.goto(await newLink());
      await phone.sees("This browser will not store the key");
    });
  });

  await t.step("a device without a scope is told why it sees nothing", async () => {
    await onNewPhone(async (phone) => {
      await phone.page.goto(await newLink(["prompt.send"]));
      await phone.sees(/may not read sessions.*sessions\.read/);
      await phone.inspect("no-scope");
      await phone.page.goto(`${hop.url}/#inbox`);
      await phone.sees(/may not see or answer.*interactions\.respond/);
    });
  });

  await t.step("the Chinese app puts the bridge's refusals and failures into Chinese", async () => {
    await onNewPhone(async (phone) => {
      await phone.page.goto(await newLink());
      await phone.tap(/Title of s2/);
      lab.dsh.log("s2", {
        type: "turn/end",
        data: { reason: { kind: "error", error: { message: "401", code: "AUTH" } } },
      });
      await phone.sees("API 密钥缺失或被拒绝");
      lab.dsh.emit({ type: "added", session: hostSession("s3", { origin: "subagent", parentSessionId: "s2" }) });
      lab.dsh.sessions.push(hostSession("s3"));
      const patch = "*** Begin Patch\n*** Update File: a.ts\n@@\n keep\n-old\n+new\n*** End Patch";
      lab.dsh.log("s3", {
        type: "tool/call",
        data: { callId: "c", name: "apply_patch", arguments: JSON.stringify({ input: patch, extra: 1 }) },
      });
      lab.dsh.askApproval("s3", "a1", "c", "apply_patch");
      await phone.sees("来自子智能体", ".card");
      assert.deepEqual(await phone.texts(".card :is(del, ins, dt:has(+ .exact))"), ["old", "new", "所在目录", "extra"]);
      await phone.inspect("subagent-zh");
      await phone.page.goto(`${hop.url}/#s/gone`);
      await phone.sees("找不到它");
      assert.doesNotMatch(await phone.page.locator(".detail .fault").innerText(), /[a-z]/);
      await phone.inspect("refusal-zh");
    }, { locale: "zh-CN" });
  });
});
