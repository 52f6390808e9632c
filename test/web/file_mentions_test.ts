import assert from "node:assert/strict";
import { fileInCode, fileInLink, splitAtFiles } from "../../src/web/markdown/file_mentions.ts";

const named = (file) => file && [file.path, file.line].filter(Boolean).join(" ");
const filesIn = (text) => splitAtFiles(text).flatMap(({ file }) => named(file) ?? []);

Deno.test("a path is found alike in code, in a link, and in English or Chinese text", () => {
  const cases = {
    "src/a.ts": "src/a.ts",
    "src/a.test.ts:12": "src/a.test.ts 12",
    "a.ts:12:5": "a.ts 12",
    "a.ts#L12-L20": "a.ts 12",
    "/abs/x.py": "/abs/x.py",
    "./文档/说明.md": "./文档/说明.md",
    "../logs/app.log": "../logs/app.log",
    ".github/ci.yml": ".github/ci.yml",
    "README.md": "README.md",
    "lib/node.js": "lib/node.js",
  };
  for (const [text, file] of Object.entries(cases)) {
    assert.deepEqual([fileInCode(text), fileInLink(text)].map(named), [file, file]);
    for (const sentence of [`See ${text}.`, `(${text}), then`, `请看${text}文件`, `见：${text}。`]) {
      assert.deepEqual(filesIn(sentence), [file], sentence);
      assert.equal(splitAtFiles(sentence).map(({ text }) => text).join(""), sentence);
    }
  }
  assert.deepEqual(filesIn("改了src/a.ts和src/b.ts、文档/说明.md"), ["src/a.ts", "src/b.ts", "文档/说明.md"]);
});

Deno.test("code and links can name files that plain text cannot", () => {
  for (const path of ["说明.md", "Makefile", ".gitignore", "app/[id]/page.tsx", "C:\\x\\a.ts"]) {
    assert.equal(named(fileInCode(path)), path);
  }
  assert.deepEqual(
    ["my%20notes.md#setup", "file:///a/b.ts", "bin/run", "100%.md"].map(fileInLink).map(named),
    ["my notes.md", "/a/b.ts", "bin/run", "100%.md"],
  );
});

Deno.test("what only resembles a path is none", () => {
  const words = "console.log and/or 1/2 v1.2 1/2.5 Node.js React/Vue.js https://a.example/a.ts example.com/a.html " +
    "*.ts .ts process.env res.json f(x).json load.json() e.g. TCP/IP /api/users a@b.com 输入/输出";
  for (const word of words.split(" ")) assert.deepEqual([word, fileInCode(word), filesIn(word)], [word, undefined, []]);
  assert.equal(fileInCode("cat src/a.ts"), undefined);
  for (const target of ["", "#inbox", "/#pair?c=1", "//a.example/a.ts", "javascript:a.ts", "tel:12345", "docs/"]) {
    assert.equal(fileInLink(target), undefined, target);
  }
});
