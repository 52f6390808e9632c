// What a card says, and what the app says of an answer, on the real DSH.
import assert from "node:assert/strict";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { startWebStack } from "../../testkit/bridge/web_stack.ts";
import { browserTest } from "../../testkit/browser/chromium.ts";
import { eventually } from "../../testkit/inbox.ts";

const OUTSIDE = { sandbox_permissions: "danger-full-access", justification: "It needs the network." };
const tool = (name, call) => `!tool ${name} ${JSON.stringify(call)}`;

browserTest("cards in the web app", async (t) => {
  await using web = await startWebStack();
  const { stack, hop } = web;
  const { socket } = stack;
  async function sessionIn(folder) {
    const cwd = join(stack.dsh.project, folder);
    mkdirSync(join(cwd, "src"), { recursive: true });
    const { sessionId } = await socket.ask("c2s.session.create", { cwd });
    await socket.open(sessionId);
    await stack.turn(sessionId, "Hello");
    await socket.ask("c2s.session.rename", { sessionId, title: "Fix the build" }, "s2c.session.renamed");
    return sessionId;
  }
  const [sessionId] = [await sessionIn("work/api"), await sessionIn("oss/api")];
  const project = join(stack.dsh.project, "work/api");
  const app = await web.pairedApp();
  const { page, sees, tap } = app;
  const cardText = () => page.locator(".card").innerText();
  const run = (...lines) => stack.prompt(sessionId, lines.join("\n"));
  async function end(label) {
    await tap(label);
    await socket.event(sessionId, "turn.end");
    await app.lacks(".card");
  }
  const lastResult = async () => (await socket.open(sessionId)).messages.findLast(({ tool }) => tool).tool.summary;

  await t.step("a command has its lines, folder, sandbox, reason, session and project", async () => {
    const command = "npm ci\nnpm test";
    await run(tool("bash", { command, description: "Run the tests", workdir: "src", timeoutMs: 90_000, ...OUTSIDE }));
    await tap("1 waiting for you");
    await sees("work/api · Fix the build", ".card");
    const text = await cardText();
    for (
      const part of [command, `Runs in\n${project}/src`, "outside the sandbox", "reason\nIt needs the network.", "90 s"]
    ) {
      assert(text.includes(part), `${part} in ${text}`);
    }
    assert.doesNotMatch(text, /sandbox_permissions|justification|workdir|timeoutMs|danger-full-access|subagent/);
    await app.inspect("card-command");
    await end("Deny");
    await tap("Back");
    for (const name of ["oss/api", "work/api"]) await sees(name, ".home");
    await page.goto(`${hop.url}/#s/${sessionId}`);
  });

  await t.step("an edit shows a line break that goes, and a write what it replaces", async () => {
    const file_path = join(project, "a.txt");
    writeFileSync(file_path, "alpha\nbeta\n");
    const changes = (within) => Promise.all(["del", "ins"].map((tag) => app.texts(`${within} .diff ${tag}`)));
    await run(
      tool("read", { file_path }),
      tool("edit", { file_path, old_string: "beta\n", new_string: "beta", ...OUTSIDE }),
    );
    await sees("No line break at the end", ".card");
    assert.deepEqual(await changes(".card"), [["beta"], ["beta"]]);
    await app.inspect("card-edit");
    await end("Deny");
    await run(tool("write", { file_path: "a.txt", content: "alpha\ngamma\n", ...OUTSIDE }));
    await sees("Overwrite this file", ".card");
    assert.deepEqual(await changes(".card"), [["beta"], ["gamma"]]);
    await app.inspect("card-write");
    await end("Allow");
    await app.idle();
    await page.locator("summary", { hasText: "Wrote" }).click();
    await sees("gamma", ".tool-body");
    assert.deepEqual([await app.texts(".tool-body del"), await app.texts(".tool-body ins")], [["beta"], ["gamma"]]);
  });

  await t.step("a Deny that loses a race says that the command was allowed, also after a reload", async () => {
    await run("!approve echo ran >> raced");
    const { requestId } = await socket.next("s2c.pending.approval", ({ summary }) => summary.includes("raced"));
    await app.button("Deny").click({ trial: true });
    hop.swallow("down");
    await socket.ask("c2s.approval.respond", { requestId, decision: "allow" });
    await socket.event(sessionId, "turn.end");
    await tap("Deny");
    await page.reload();
    await sees("Your Deny came too late: this was allowed.");
    await sees("echo ran >> raced", ".outcomes");
    await app.inspect("late-deny");
    await tap("Close");
    await app.lacks(".banner");
  });

  await t.step("an Allow that DSH does not confirm is unknown, and then what it was", async () => {
    await run("!approve echo ran >> frozen");
    await app.button("Allow").click({ trial: true });
    Deno.kill(stack.dsh.pid, "SIGSTOP");
    try {
      await tap("Allow");
      await sees("The outcome of your answer is unknown");
      assert.deepEqual([await page.locator(".fault").count(), existsSync(join(project, "frozen"))], [0, false]);
      await app.inspect("in-doubt");
    } finally {
      Deno.kill(stack.dsh.pid, "SIGCONT");
    }
    await sees("This was allowed.");
    await app.idle();
    assert.equal(readFileSync(join(project, "frozen"), "utf8"), "ran\n");
    await tap("Close");
  });

  await t.step("an answer that never arrived can be given again", async () => {
    await socket.open(sessionId);
    await run("!approve echo lost");
    await app.button("Deny").click({ trial: true });
    hop.swallow("up");
    await tap("Deny");
    hop.cut();
    await sees("Your answer has not arrived");
    await tap("Deny");
    await app.lacks(".banner");
    await app.idle();
  });

  await t.step("half-filled answers survive Back and a reload, and what is left out is warned of", async () => {
    const questions = [
      { id: "db", header: "Storage", question: "Which?", options: [{ label: "A" }, { label: "B" }] },
      { id: "why", question: "Why?" },
      { id: "more", question: "More?" },
    ];
    await run(`!ask ${JSON.stringify(questions)}`);
    await sees("Storage", ".card");
    await app.press(page.getByRole("radio", { name: "B" }));
    await page.getByLabel("Your answer").first().fill("因为快");
    await tap("Back");
    await tap("1 waiting for you");
    await page.reload();
    await page.getByRole("radio", { name: "B", checked: true }).waitFor();
    await tap("Answer");
    await sees("You have not answered 1 of the 3 questions.");
    await app.inspect("card-unanswered");
    await tap("Answer anyway");
    await eventually(async () => /→ B .*因为快/.test(await lastResult()));
    await page.goto(`${hop.url}/#s/${sessionId}`);
    await app.idle();
  });

  await t.step("an answer to a question that DSH does not confirm is not called lost", async () => {
    await run(`!ask ${JSON.stringify([{ id: "q", question: "Go?", options: [{ label: "Yes" }, { label: "No" }] }])}`);
    await app.press(page.getByRole("radio", { name: "Yes" }));
    await app.button("Answer").click({ trial: true });
    Deno.kill(stack.dsh.pid, "SIGSTOP");
    try {
      await tap("Answer");
      await sees("The outcome of your answer is unknown");
      await page.waitForTimeout(1000);
      await sees("The outcome of your answer is unknown");
      assert(await app.button("Answer").isDisabled());
    } finally {
      Deno.kill(stack.dsh.pid, "SIGCONT");
    }
    await sees("This question no longer waits");
    await app.idle();
    assert.match(await lastResult(), /Yes/);
    await tap("Close");
  });

  await t.step("a tall card keeps its place while it is filled in, and its text outlasts a cancel", async () => {
    const options = ["A", "B", "C"].map((label) => ({ label }));
    await run(`!ask ${JSON.stringify([1, 2, 3, 4, 5].map((n) => ({ id: `q${n}`, question: `Part ${n}?`, options })))}`);
    await sees("Part 1?", ".card");
    await page.getByRole("region", { name: "Conversation" }).evaluate((it) => it.scrollTo(0, it.scrollHeight));
    await page.locator(".card textarea").last().fill("留着这句");
    await tap("Answer");
    await sees("You have not answered 4 of the 5 questions.");
    await page.waitForTimeout(300);
    const warning = await page.locator(".card [role=alert]").boundingBox();
    assert(warning.y < page.viewportSize().height, `The warning is at ${warning.y}`);
    await socket.ask("c2s.session.cancel", { sessionId });
    await sees("This question no longer waits");
    await page.reload();
    await sees("留着这句", ".outcomes");
    await app.inspect("typed-answer");
    await tap("Restore");
    const box = page.locator(".composer textarea");
    assert.equal(await box.inputValue(), "留着这句");
    await box.fill("");
    await app.idle();
  });

  await t.step("an overwrite shows the lines around its change, and counts the others", async () => {
    const lines = Array.from({ length: 300 }, (_, n) => `line ${n}\n`);
    const file_path = join(project, "long.txt");
    writeFileSync(file_path, lines.join(""));
    await run(tool("write", { file_path, content: lines.with(200, "changed\n").join(""), ...OUTSIDE }));
    await sees("Overwrite this file", ".card");
    const around = (from) => [0, 1, 2].map((n) => `line ${from + n}`);
    const shown = ["197 unchanged lines", ...around(197), "line 200", "changed", ...around(201), "96 unchanged lines"];
    assert.deepEqual(await app.texts(".card .diff > *"), shown);
    await app.inspect("card-long-write");
    await end("Deny");
    await app.idle();
  });

  await t.step("feedback on a plan goes with Keep planning, and is kept but not sent with Approve", async () => {
    await socket.ask("c2s.session.command", { sessionId, line: "/plan" }, "s2c.session.commandResult");
    const feedback = page.getByLabel("What should change in the plan?");
    await run(tool("exit_plan_mode", { plan: "# Plan\n\nRewrite it all." }));
    await feedback.fill("Smaller");
    await app.press(page.getByRole("radio", { name: /^Approve/ }));
    await sees("This text is not sent");
    await app.press(page.getByRole("radio", { name: /^Keep planning/ }));
    assert.equal(await feedback.inputValue(), "Smaller");
    await app.inspect("card-plan");
    await tap("Answer");
    await eventually(async () => /Smaller/.test(await lastResult()));
  });
});
