import assert from "node:assert/strict";
import { startWebStack } from "../../testkit/bridge/web_stack.ts";
import { browserTest } from "../../testkit/browser/chromium.ts";

/** Nothing listens there. */
const AWAY = "http://127.0.0.1:1";
const HOSTILE = [
  "<script>window.ran = 1</script>",
  `<img src="${AWAY}/a.png" onerror="window.ran = 1"> <iframe src="${AWAY}"></iframe>`,
  `<svg onload="window.ran = 1"><style>* { display: none }</style></svg>`,
  `<section class="card"><button class="button primary">Allow</button></section>`,
  `![pixel](${AWAY}/b.png) ![](data:image/png;base64,AAAA) ![<img src=x onerror=window.ran=1>](x)`,
  "[a](javascript:window.ran=1) [b](JaVaScRiPt&colon;1) [c](java&#9;script:1) <javascript:window.ran=1>",
  "[d](data:text/html,x) [e](/#pair?c=1&a=2) [f](#inbox) [g](//127.0.0.1:1) [h](file:///x) [i](deeppilot://pair)",
  `[title](${AWAY} "x\\" onclick=\\"window.ran = 1")`,
  '```"><img src=x onerror="window.ran = 1"> card\n</code></pre><script>window.ran = 1</script>\n```',
].join("\n\n");

const FORMULAS = String
  .raw`$\href{${AWAY}}{a}$ $\includegraphics{${AWAY}/c.png}$ $\class{card}{a}$ $\style{position:fixed}{a}$
$\def\a#1{\a{#1#1}}\a x$ $\text{<img src=x onerror="window.ran = 1">}\label{app}$ $\ref{inbox}$
$\kern-900em\raisebox{-900em}{\rule{900em}{900em}}$ $\smash{\Huge\colorbox{red}{\rule[-9em]{9em}{9em}}}\pmb{z}$`;

browserTest("hostile Markdown from the model stays text", async () => {
  await using web = await startWebStack();
  const sessionId = await web.stack.session();
  const app = await web.pairedApp(sessionId);
  const { page } = app;
  const requests = [];
  page.on("request", (request) => requests.push(request.url()));
  const texts = [
    HOSTILE,
    `${">".repeat(20_000)} deep`,
    `${"[*_".repeat(20_000)} slow`,
    `${"|a".repeat(400)}|\n${"|-".repeat(400)}|\n${"x\n".repeat(400)}wide`,
    `${"$a \\(b \\[c [^d".repeat(5000)} marks`,
    `${"$$\n\\[\n[^a]: ".repeat(3000)}\n\nopeners`,
    `${"a/".repeat(20_000)} ${"a.".repeat(20_000)} paths`,
    `${"> ".repeat(500)}nested`,
    FORMULAS,
  ];
  for (const text of texts) await web.stack.turn(sessionId, `!text ${JSON.stringify(text)}`);
  await web.stack.socket.ask("c2s.session.rename", { sessionId, title: "<img src=x>" }, "s2c.session.renamed");
  await app.sees("<img src=x>", ".heading");
  await app.sees(/slow\s*$/, ".markdown");
  await app.sees(/deep\s*$/, ".markdown");

  await app.sees(/wide\s*$/, ".markdown");
  assert.equal(await page.locator("td").count(), 0);

  for (const end of [/marks\s*$/, /openers\s*$/, /paths\s*$/, /nested\s*$/]) await app.sees(end, ".markdown");
  const formulas = page.locator(".markdown").last();
  await formulas.locator(".formula").last().locator("math").waitFor();
  assert.equal(await formulas.locator("a, img, [href], [id]").count(), 0);
  const coversOthers = await formulas.evaluate((root) => {
    const { top, bottom, height } = root.getBoundingClientRect();
    const points = Array.from({ length: 40 }, (_, n) => [[n * 10, top - 3], [n * 10, bottom + 3]]).flat();
    return height > innerHeight || points.some((point) => root.contains(document.elementFromPoint(...point)));
  });
  assert.equal(coversOthers, false);

  const found = await page.locator(".markdown").first().evaluate((root) => {
    const all = [...root.querySelectorAll("*")];
    return {
      tags: [...new Set(all.map(({ localName }) => localName))].sort(),
      attributes: [...new Set(all.flatMap((it) => it.getAttributeNames()))].sort(),
      links: all.flatMap((it) => it.getAttribute("href") ?? []),
      ran: globalThis.ran,
    };
  });
  assert.deepEqual(found, {
    tags: ["a", "button", "code", "div", "p", "pre", "span"],
    attributes: ["class", "href", "rel", "tabindex", "target", "type"],
    links: found.links.filter((link) => link.startsWith(AWAY) || link === `#s/${sessionId}/file?path=%2Fx`),
    ran: undefined,
  });
  await app.sees("<script>window.ran = 1</script>", ".markdown p");
  assert.deepEqual([await page.locator(".card").count(), requests.filter((url) => !url.startsWith(web.hop.url))], [
    0,
    [],
  ]);

  const { headers } = await fetch(web.hop.url, { method: "HEAD" });
  assert.match(
    headers.get("content-security-policy"),
    /^default-src 'none'; script-src 'self';.*frame-ancestors 'none'$/,
  );
  assert.doesNotMatch(headers.get("content-security-policy"), /unsafe|\*|https?:/);
  assert.equal((await fetch(web.hop.url, { headers: { "if-none-match": headers.get("etag") } })).status, 304);
});
