import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { marked } from "marked";
import { LogScanner } from "../../src/sessions/log_scanner.ts";
import { markdownOf } from "../../src/sessions/markdown_export.ts";
import * as events from "../../testkit/dsh/log_events.ts";

const { commandDone, commandRun, pageOf, reply, toolCall, toolResult, turnEnd, user } = events;

async function exported(log, title = "Title") {
  const numbered = log.map((event, seq) => ({ ...event, seq, time: 1 }));
  const scanner = new LogScanner(() => ({ page: (request) => Promise.resolve(pageOf(numbered, request)) }));
  const parts = markdownOf(scanner, { sessionId: "s", title }, new AbortController().signal);
  return Buffer.concat(await Array.fromAsync(parts)).toString();
}

const headingsIn = (markdown) => marked.lexer(markdown).flatMap(({ type, text }) => type === "heading" ? text : []);

Deno.test("an export has prompts, replies, calls, commands and failures, and no context or output", async () => {
  const log = [
    user("Context", { kind: "plugin" }),
    user("你好\r\n\r\n# Not a heading"),
    toolCall("a", "echo `date`"),
    toolResult("a", "Output"),
    reply("**Done**\n"),
    commandRun("c", "/goal two\nlines"),
    commandDone("c", "Set"),
    turnEnd({ kind: "error", error: { message: "It broke" } }),
  ];
  const blocks = (await exported(log, "A <b>\n*title* #")).trimEnd().split("\n\n");
  assert.match(blocks.pop(), /^\*\*Failed:\*\* `.*It broke`$/);
  assert.deepEqual(blocks, [
    "# A \\<b\\> \\*title\\* \\#",
    "## User",
    "> 你好\n>\n> # Not a heading",
    "- `bash` `` echo `date` ``",
    "## Assistant",
    "**Done**",
    "Command: `/goal two lines`",
    "> Set",
  ]);
  assert.equal(await exported([], " "), "# DSH session\n");
});

Deno.test("no message runs into the next, however it breaks off", async () => {
  const texts = [
    "```js\nopen",
    "````\n```\nopen",
    "```\r\nopen\r\n",
    "~~~ a`b\nopen",
    "```\nopen\n~~~",
    "1. Run\n   ```sh\n   open",
    "- ```sh\n  closed\n  ```",
    "> ```\n> open",
    "<!-- open",
    "<script>\nopen",
    "<pre>\n```\n</pre>",
    `${"long\n\n".repeat(30_000)}\`\`\`\nopen`,
  ];
  for (const text of texts) {
    const markdown = await exported([user(text), reply(text), user("Next")]);
    assert.deepEqual(headingsIn(markdown), ["Title", "User", "Assistant", "User"], text.slice(0, 40));
  }
});

Deno.test("a reply that is whole stays as it was written", async () => {
  for (const text of ["```js\na\n```", "```a``` b", "- ```sh\n  a\n  ```", "<b>a</b>", "<!-- a -->", "    ```"]) {
    assert.equal(await exported([reply(text)]), `# Title\n\n## Assistant\n\n${text}\n`);
  }
});

Deno.test("a log of many pages is exported in order, and one that is too large is refused", async () => {
  const numbers = Array.from({ length: 150 }, (_, i) => `${i}`);
  const markdown = await exported(numbers.map((number, i) => (i % 2 ? reply : user)(number)));
  assert.deepEqual(markdown.match(/\d+/g), numbers);
  await assert.rejects(exported(Array(33).fill(reply("x".repeat(2 ** 20)))), { kind: "invalid", message: /ZIP/ });
});
