// The parts of the web app's work screens that need no browser.
import assert from "node:assert/strict";
import * as fc from "fast-check";
import { changedWords, counterpartOf } from "../../src/web/state/code_marks.ts";
import { PagedLines } from "../../src/web/state/paged_lines.ts";
import { projectPath } from "../../src/web/state/paths.ts";
import { withMatches } from "../../src/web/state/spans.ts";
import { appendOutput, plainText, spansOf } from "../../src/web/state/terminal.ts";
import { countCalls, withRuns } from "../../src/web/state/tool_runs.ts";

const shown = (...pages) => plainText(pages.reduce(appendOutput, []));

Deno.test("output is shown as a terminal leaves it", () => {
  assert.equal(shown("1%\r50%\r100%\ndone\n"), "100%\ndone");
  assert.equal(shown("one\r\n\r\ntwo\r\n"), "one\n\ntwo");
  assert.equal(shown("50%\r100%\r\x1b[K\n"), "100%");
  assert.equal(shown("top\na 1\nb 1\n", "\x1b[2A\x1b[2Ka 2\n\x1b[2Kb 2\n"), "top\na 2\nb 2");
  assert.equal(shown("x\x1b[1G\x1b[0Ky"), "y");
  assert.equal(shown("\x1b]0;title\x07\x1b]8;;https://a\x1b\\link\x1b]8;;\x1b\\\x1b(B\x1b[?25l\x07!"), "link!");
});

Deno.test("a colour lasts across lines, pages and the parts of a long line, until it is reset", () => {
  const lines = ["\x1b[31mred\n", `${"x".repeat(1998)}\x1b[32mgreen\x1b[0m\nplain\n`].reduce(appendOutput, []);
  assert.deepEqual(lines.map((line) => spansOf(line).map(({ text, style }) => [text.slice(0, 5), style?.["--fg"]])), [
    [["red", "187, 0, 0"]],
    [["xxxxx", "187, 0, 0"]],
    [["green", "0, 187, 0"]],
    [["plain", undefined]],
  ]);
  assert.equal(plainText(lines), `red\n${"x".repeat(1998)}green\nplain`);
});

Deno.test("no output leaves an escape on the screen, and a line's spans are its text", () => {
  const pieces = ["\x1b", "[", "]", "3", "1", ";", "m", "A", "\r", "\n", "\x07", "文", "😀", " ", "x".repeat(995)];
  const outputs = fc.string({ unit: fc.constantFrom(...pieces), maxLength: 40, size: "max" });
  fc.assert(
    fc.property(outputs, (output) => {
      for (const line of appendOutput([], output)) {
        assert(!line.text.includes("\x1b") && line.text.isWellFormed());
        assert.equal(withMatches(spansOf(line), /1;|文/g).map(({ text }) => text).join(""), line.text);
      }
    }),
    { seed: 1, numRuns: 2000 },
  );
});

Deno.test("a changed line pairs with the one most like it, and its changed words are marked", () => {
  const kinds = { "-": "removed", "+": "added", " ": "context" };
  const lines = [" a", "-let 数量 = 1;", "-old text", "+let other;", "+let 总量 = 2;", "+quite different", " b", "+new"]
    .map((line) => ({ kind: kinds[line[0]], text: line.slice(1) }));
  assert.deepEqual(lines.map((_, at) => lines.indexOf(counterpartOf(lines, at))), [-1, 4, -1, -1, 1, -1, -1, -1]);
  const marked = (at) =>
    changedWords(lines[at], counterpartOf(lines, at)).map((range) => lines[at].text.slice(...range));
  assert.deepEqual([1, 4].map(marked), [["数", "1"], ["总", "2"]]);
});

Deno.test("only two or more routine calls that have succeeded fold, with the thoughts between them", () => {
  const call = (kind, state = "ok", value) => ({ role: "tool", tool: { kind, state, target: { value } } });
  const thought = { role: "assistant", thinking: "Hm" };
  const rows = [
    [thought, call("read", "ok", "a"), thought, call("read", "ok", "a"), call("command"), thought],
    [call("command", "error"), call("search"), thought, call("edit"), call("read"), call("read", "running")],
  ].flat().map((row, seq) => ({ ...row, seq }));
  const seqs = (breaks) => withRuns(rows, new Set(breaks)).map((item) => item.seq ?? item.map(({ seq }) => seq));
  assert.deepEqual(seqs([]), [0, [1, 2, 3, 4], 5, 6, 7, 8, 9, 10, 11]);
  assert.deepEqual(seqs([3]), [0, 1, 2, [3, 4], 5, 6, 7, 8, 9, 10, 11]);
  assert.deepEqual(countCalls(rows.slice(1, 5)), [["read", 1], ["command", 1]]);
});

Deno.test("a path is made relative to the session's folder, unless it leaves that", () => {
  const paths = ["./src//a.ts", "/work/api/src/a.ts", "../api/b", "../api2/b", "/work/api2/b", "~/b", "a/../../.."];
  assert.deepEqual(paths.map((path) => projectPath(path, "/work/api")), [
    "src/a.ts",
    "src/a.ts",
    "b",
    ...Array(4).fill(undefined),
  ]);
  assert.equal(projectPath("C:\\work\\文档\\a.md", "C:\\work"), "文档/a.md");
});

Deno.test("pages are fetched as far as wanted, go on after a failure, and are swapped whole on a reload", async () => {
  const source = { version: "a", fails: false, offsets: [] };
  const paged = new PagedLines({
    async fetch(offset = 0) {
      source.offsets.push(offset);
      await Promise.resolve();
      if (source.fails) throw new Error("lost");
      return {
        text: source.version + offset,
        version: source.version,
        nextOffset: offset < 4 ? offset + 1 : undefined,
      };
    },
    append: (lines, page) => [...lines, page],
  });
  const seen = [];
  paged.loaded.subscribe(() => seen.push(paged.lines.map(({ text }) => text).join("")));
  await paged.want(2);
  await paged.reload();
  assert.deepEqual(source.offsets, [0, 1, 0]);
  source.fails = true;
  await paged.want(3);
  assert.equal(paged.error.value.message, "lost");
  source.fails = false;
  await paged.want();
  source.version = "b";
  await paged.reload();
  assert.deepEqual([seen, paged.error.value], [["", "a0", "a0a1", "a0a1a2", "b0b1b2"], undefined]);
  source.version = "c";
  await paged.want(Infinity);
  assert.deepEqual([paged.isMixed, paged.hasMore, paged.isOverLimit], [true, false, false]);
});
