import assert from "node:assert/strict";
import { summarizeResult } from "../../src/sessions/result_summary.ts";

Deno.test("a summary is what a terminal would be left showing", () => {
  const cases = [
    ["\x1b[1;32mPASS\x1b[0m 通过\r\n\x1b(B\x1b[mok\r\n", "PASS 通过 ok"],
    ["\x1b]0;a window title\x07\x1b]8;;https://a.test\x1b\\link\x1b]8;;\x1b\\", "link"],
    [`${"10%\r".repeat(5000)}100%\r\x1b[K\ndone`, "100% done"],
    ["wait\x1b[2K\x1b[1Gready |\b/\b!", "ready !"],
    ["start\na 1\nb 1\n\x1b[2Aa 2\nb 2", "start a 2 b 2"],
    ["<path>/a</path>\n<type>file</type>\n<content>\n1: <b>\n</content>", "1: <b>"],
    ['{"answers":[{"id":"plan","selected":["A"],"custom":"快"}]}', "plan → A, 快"],
    ['{"goal":{"id":"g","objective":"Ship","phase":"active"}}', "objective: Ship phase: active"],
  ];
  for (const [text, summary] of cases) assert.equal(summarizeResult(text, true, 90), summary);
});

Deno.test("a failure's summary is the end of its output, with how it ended", () => {
  const hint = "[sandbox: escalation available — retry]";
  const cases = [
    [
      `${"PASS\n".repeat(9000)}\x1b[31m1 failed\x1b[0m${"\n".repeat(5000)}[exit code: 1]`,
      "…PASS 1 failed [exit code: 1]",
    ],
    [`[stderr]\nno\n${hint}\n[exit code: 2]`, "no [exit code: 2]"],
    ["bye\n[shell exited: code 4]\nThe persistent bash shell was reset; the next.", "bye [exit code: 4]"],
    ["[killed by signal: SIGKILL]", "[killed by signal: SIGKILL]"],
    [`${"😀".repeat(99)}!`, `…${"😀".repeat(13)}!`],
  ];
  for (const [text, summary] of cases) assert.equal(summarizeResult(text, false, 29), summary);
});
