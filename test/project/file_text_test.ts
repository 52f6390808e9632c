import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { join } from "node:path";
import * as fc from "fast-check";
import { TextPages } from "../../src/project/files/text.ts";
import { PROJECT_REFUSALS } from "../../src/protocol/project.ts";
import { startFileLab, writeTree } from "../../testkit/bridge/file_lab.ts";

const KIB = 1024;
const numbered = (count) => Array.from({ length: count }, (_, i) => `第${i + 1}行`);
const pageOf = ({ text, lines, eof, code }) => code ?? [text, lines, eof];

/** In place of an open file. It counts the bytes that are read. */
function fileOf(text) {
  const data = Buffer.from(text);
  return {
    info: { version: crypto.randomUUID(), bytes: data.length },
    bytesRead: 0,
    read(position, length) {
      this.bytesRead += length;
      return data.subarray(position, position + length);
    },
    assertUnchanged() {},
  };
}

Deno.test("a page has 200 lines with no line break after the last, and belongs to one version", async () => {
  const lines = numbered(400);
  const content = `${lines.join("\n")}\n`;
  await using it = await startFileLab({ "说明.md": content });
  const info = await it.socket.ask("c2s.file.stat", { sessionId: "s1", ref: it.ref("说明.md") }, "s2c.file.info");
  const { version } = info;
  const bytes = Buffer.byteLength(content);
  assert.deepEqual(info, { sessionId: "s1", name: "说明.md", version, mediaType: "text/plain", bytes });
  const first = { ...info, offset: 1, text: lines.slice(0, 200).join("\n"), lines: 200, eof: false };
  assert.deepEqual(await it.text("说明.md"), first);
  assert.deepEqual(pageOf(await it.text("说明.md", { offset: 201, version })), [
    lines.slice(200).join("\n"),
    200,
    true,
  ]);
  for (const offset of [401, 2 ** 53 - 1]) {
    assert.deepEqual(pageOf(await it.text("说明.md", { offset })), ["", 0, true]);
  }

  writeTree(it.folder, { "说明.md": "a\nb" });
  assert.deepEqual(await it.text("说明.md", { version }), { code: "E_BUSY", message: PROJECT_REFUSALS.changed });
  assert.deepEqual(pageOf(await it.text("说明.md", { offset: 2 })), ["b", 1, true]);
});

Deno.test("files as people save them are read as DSH reads them, or refused as not text", async () => {
  await using it = await startFileLab();
  const cases = [
    ["", ["", 0, true]],
    ["\ufeff", ["", 0, true]],
    ["\n", ["", 1, true]],
    ["a\n\n", ["a\n", 2, true]],
    ["\ufeffa\r\n\ufeffb\r\n", ["a\r\n\ufeffb\r", 2, true]],
    ["a\rb\ufffd", ["a\rb\ufffd", 1, true]],
    [Buffer.from("\ufeffhello", "utf16le")],
    [Buffer.from("c4e3bac3", "hex")],
    [Buffer.from("你").subarray(0, 2)],
    [`${"a\n".repeat(300)}\0`],
    [`${"a".repeat(9000)}\0`],
  ];
  for (const [content, page] of cases) {
    writeTree(it.folder, { f: content });
    const answer = await it.text("f");
    if (page) assert.deepEqual(pageOf(answer), page);
    else assert.deepEqual(answer, { code: "E_UNSUPPORTED", message: PROJECT_REFUSALS.notText });
  }
});

Deno.test("a page ends early rather than pass 256 KiB or a frame, and a longer line is refused by name", async () => {
  const full = "x".repeat(256 * KIB);
  const controls = "\x01".repeat(100 * KIB);
  await using it = await startFileLab({ "a.js": `// a\n${full}\n${full}x\nend`, "b.log": `${controls}\n${controls}` });
  assert.deepEqual(pageOf(await it.text("a.js")), ["// a", 1, false]);
  assert.deepEqual(pageOf(await it.text("a.js", { offset: 2 })), [full, 1, false]);
  const { code, message } = await it.text("a.js", { offset: 3 });
  assert.equal(code, "E_PROTOCOL");
  assert.match(message, /line .* longer than 256 KiB/);
  assert.deepEqual(pageOf(await it.text("a.js", { offset: 4 })), ["end", 1, true]);
  assert.deepEqual(pageOf(await it.text("b.log")), [controls, 1, false]);
});

Deno.test("a line that lies past 256 MiB is refused", async () => {
  await using it = await startFileLab({ "a.log": "line\n".repeat(2000) });
  Deno.truncateSync(join(it.folder, "a.log"), 2 ** 32);
  assert.equal((await it.text("a.log")).lines, 200);
  assert.match((await it.text("a.log", { offset: 3000 })).message, /first 256 MiB/);
});

Deno.test("a page has the lines that its offset names, in whatever order pages are asked for", async () => {
  const line = fc.tuple(fc.constantFrom("a", "你", "😀", "\r"), fc.constantFrom(0, 0, 1, 50, 2000, 32 * KIB - 1))
    .map(([unit, count]) => unit.repeat(count));
  const lines = fc.array(line, { minLength: 1, maxLength: 450, size: "max" });
  const offsets = fc.array(fc.integer({ min: 1, max: 460 }), { minLength: 6 });
  const property = fc.asyncProperty(lines, offsets, async (lines, offsets) => {
    const [pages, file] = [new TextPages(), fileOf(`${lines.join("\n")}\n`)];
    for (const offset of offsets) {
      const page = await pages.read(file, offset);
      const take = (count) => lines.slice(offset - 1, offset - 1 + count).join("\n");
      assert(page.text === take(page.lines) && Buffer.byteLength(page.text) <= 256 * KIB);
      assert.equal(page.eof, offset + page.lines > lines.length);
      assert(page.eof || page.lines === 200 || Buffer.byteLength(take(page.lines + 1)) > 256 * KIB);
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 20 });
});

Deno.test("a late page of a long file does not read the file from its start again", async () => {
  const [pages, file] = [new TextPages(), fileOf(`${"x".repeat(99)}\n`.repeat(100_000))];
  await pages.read(file, 99_000);
  for (const offset of [99_200, 50_000]) {
    file.bytesRead = 0;
    assert.equal((await pages.read(file, offset)).lines, 200);
    assert(file.bytesRead < 1024 * KIB);
  }
});

Deno.test("the media type goes by the name, and HTML and SVG are plain text", async () => {
  const types = {
    "a.HTML": "text/plain",
    "a.svg": "text/plain",
    "Makefile": "text/plain",
    ".gitignore": "text/plain",
    "a.b.JPG": "image/jpeg",
    "a.json": "application/json",
    "a.constructor": "application/octet-stream",
    "png": "application/octet-stream",
  };
  await using it = await startFileLab(types);
  for (const [name, type] of Object.entries(types)) assert.equal((await it.stat(name)).mediaType, type, name);
});
