// Holds the README and the manual to the product: their links resolve, and the commands that they show exist.
import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Marked } from "marked";
import config from "../deno.json" with { type: "json" };
import { program } from "../src/cli/program.ts";
import { isRelayVariable } from "../src/cli/relay/settings.ts";
import { ROOT } from "../testkit/bridge/cli.ts";

const filesIn = (folder, pattern) =>
  readdirSync(join(ROOT, folder), { recursive: true }).filter((path) => pattern.test(path))
    .map((path) => `${folder}/${path}`);
const read = (path) => readFileSync(join(ROOT, path), "utf8");

const PAGES = ["README.md", "README.zh.md", ...filesIn("docs", /\.md$/)];
const BRIDGE = program(undefined, {});
const COMMANDS = [BRIDGE].flatMap(function all(command) {
  return [command, ...command.commands.flatMap(all)];
});
/** The flags of other programs that the docs name outside a command line. */
const OTHER_FLAGS = /^--(allow-|v8-flags$)/;

function tokensOf(markdown, ...types) {
  const [marked, found] = [new Marked(), []];
  marked.walkTokens(marked.lexer(markdown), (token) => void (types.includes(token.type) && found.push(token)));
  return found;
}

function linksIn(markdown) {
  return tokensOf(markdown, "link", "image", "html")
    .flatMap(({ href, text }) => href ?? text.match(/(?<=(src|href)=")[^"]+/g) ?? [])
    .filter((href) => !/^https?:/.test(href)).map(decodeURI);
}

/** As GitHub makes them. */
function anchorsIn(markdown) {
  return tokensOf(markdown, "heading")
    .map(({ text }) => text.toLowerCase().replace(/[^\p{L}\p{N} _-]/gu, "").replaceAll(" ", "-"));
}

function brokenLinks(page, markdown = read(page)) {
  return linksIn(markdown).filter((href) => {
    const [file, anchor] = href.split("#");
    const target = file ? join(dirname(page), file) : page;
    return !existsSync(join(ROOT, target)) || (anchor && !anchorsIn(file ? read(target) : markdown).includes(anchor));
  });
}

/** The words of each command, in inline code and in blocks of shell. */
function commandsIn(markdown) {
  return tokensOf(markdown, "code", "codespan").filter(({ type, lang }) => type === "codespan" || lang === "sh")
    .flatMap(({ text }) => text.replaceAll("\\\n", " ").replace(/(^|\s)#.*/g, "").split(/\n| \| | && |; /))
    .map((line) => line.trim().replace(/^(sudo |[A-Z_]+=\S+ )+/, "").split(/\s+/))
    .filter(([first]) => first);
}

function takes(command, flag) {
  return ["--help", "-h"].includes(flag) || command.options.some(({ long, short }) => flag === long || flag === short);
}

/** Whether a line of `bridge` names a command that exists, with flags that it takes. */
function isBridgeLine(words) {
  const path = [BRIDGE];
  for (const word of words) {
    const next = path.at(-1).commands.find((command) => command.name() === word);
    if (next) path.push(next);
    else if (path.at(-1).commands.length > 0 && /^[a-z]/.test(word)) return false;
    else break;
  }
  if (path.length === 1) path.push(COMMANDS.find((command) => command.name() === "serve"));
  const flags = words.flatMap((word) => /^\[?(--?[a-zA-Z][\w-]*)/.exec(word)?.[1] ?? []);
  return flags.every((flag) => path.some((command) => takes(command, flag)));
}

function exists([first, ...rest]) {
  const task = /^(deno|npx -y deno@\S+) task (\w+)/.exec([first, ...rest].join(" "))?.[2];
  if (task) return Object.hasOwn(config.tasks, task);
  if (/(^|\/)bridge$/.test(first)) return isBridgeLine(rest);
  const flag = /^--[a-z][\w-]*/.exec(first)?.[0];
  return !flag || OTHER_FLAGS.test(flag) || COMMANDS.some((command) => takes(command, flag));
}

const unknownCommands = (markdown) => commandsIn(markdown).filter((it) => !exists(it)).map((it) => it.join(" "));
const onAllPages = (check) => PAGES.flatMap((page) => check(page).map((fault) => `${page}: ${fault}`));

Deno.test("every link in the docs resolves, with its anchor", () => {
  const sample = '# A `b`\n[1](#a-b) [2](#b) [3](LICENSE) [4](gone.md) <img src="gone.png">';
  assert.deepEqual(brokenLinks("README.md", sample), ["#b", "gone.md", "gone.png"]);
  assert.deepEqual(onAllPages((page) => brokenLinks(page)), []);
});

Deno.test("every page and image is linked from another page", () => {
  const linked = PAGES.flatMap((page) => linksIn(read(page)).map((href) => join(dirname(page), href.split("#")[0])));
  assert.deepEqual(filesIn("docs", /\.\w+$/).filter((path) => !linked.includes(path)), []);
});

Deno.test("every command, flag and task that the docs show exists", () => {
  const wrong = ["bridge fly", "bridge relay fly", "bridge pair --port 1", "bridge --fly", "--fly", "deno task fly"];
  const right = [
    "bridge",
    "bridge --port 1",
    "bridge devices revoke ID --json",
    "sudo bridge relay serve",
    "git --fly",
  ];
  assert.deepEqual(unknownCommands([...wrong, ...right].map((line) => `\`${line}\``).join(" ")), wrong);
  assert.deepEqual(onAllPages((page) => unknownCommands(read(page))), []);
});

Deno.test("every setting of ours that the docs name is one that the program reads", () => {
  const source = [...filesIn("src", /\.ts$/), ...filesIn("packaging", /\./), "testkit/dev.ts"].map(read).join("");
  const known = [...source.match(/\w+/g), ...COMMANDS.flatMap(({ options }) => options.map(({ envVar }) => envVar))];
  const named = (page) => read(page).match(/\b(BRIDGE|DSH_RELAY)_[A-Z_]*[A-Z]\b/g) ?? [];
  const isRead = (name) => known.includes(name) || isRelayVariable(name);
  assert.deepEqual(onAllPages((page) => named(page).filter((name) => !isRead(name))), []);
});

Deno.test("the reference names every command and flag", () => {
  const reference = filesIn("docs/reference", /\.md$/).map(read).join("");
  const names = COMMANDS.flatMap((it) => [it.name(), ...it.options.flatMap(({ long, hidden }) => hidden ? [] : long)]);
  assert.deepEqual([...new Set(names)].filter((name) => !new RegExp(`[\` [|]${name}(?![\\w-])`).test(reference)), []);
});

Deno.test("each Chinese page has the sections and the commands of its English one", () => {
  const outline = (page) => ({
    page: page.replace(/zh[/.]/, ""),
    headings: tokensOf(read(page), "heading").map(({ depth }) => depth),
    commands: commandsIn(tokensOf(read(page), "code").map(({ raw }) => raw).join("\n\n")),
  });
  assert.deepEqual(outline("README.zh.md"), outline("README.md"));
  for (const page of filesIn("docs/guide", /^[^/]+\.md$/)) {
    assert.deepEqual(outline(page.replace("guide/", "guide/zh/")), outline(page));
  }
});

Deno.test("the docs and the program name no repository by a placeholder, and no page that is gone", () => {
  assert.deepEqual(onAllPages((page) => read(page).match(/OWNER\/|\/REPO\b/g) ?? []), []);
  const named = filesIn("src", /\.tsx?$/).flatMap((path) => read(path).match(/\bdocs\/[\w/-]+\.md/g) ?? []);
  assert.deepEqual(named.filter((path) => !existsSync(join(ROOT, path))), []);
});
