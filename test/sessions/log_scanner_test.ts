import assert from "node:assert/strict";
import { strToU8, zipSync } from "fflate/browser";
import { messagesInExport } from "../../src/host/proxy_api/exported_log.ts";
import { LogScanner } from "../../src/sessions/log_scanner.ts";
import { pageOf, reply, toolResult, user } from "../../testkit/dsh/log_events.ts";

const LOG = [user("你好"), toolResult("c", '"type":"user/message"'), reply("一"), reply("二"), reply("三")]
  .map((event, seq) => ({ ...event, seq, time: seq }));
const ZIP = zipSync({
  "session.jsonl": strToU8(['{"type":"session"}', ...LOG.map((event) => JSON.stringify(event))].join("\n")),
  "media/a.png": [new Uint8Array(100_000), { level: 0 }],
});

/** `reads` has what DSH was asked for, and `bytes` how much of the ZIP was taken. */
function startScanner({ zip = ZIP, steps = 5, isWatchedLive = false } = {}) {
  const seen = { reads: [], bytes: 0 };
  async function* download() {
    seen.reads.push("export");
    // Pieces this small cut through lines and characters.
    while (seen.bytes < zip.length) yield await zip.subarray(seen.bytes, seen.bytes += 7);
  }
  const host = {
    messagesOf: () => messagesInExport(download()),
    page: (request) => (seen.reads.push("page"), pageOf(LOG, request)),
  };
  const scanner = new LogScanner(() => host, { summaryOf: () => ({ stats: { steps } }) }, () => isWatchedLive);
  const find = async (max) => (await scanner.find({ sessionId: "s" }, max, ({ seq, text }) => `${seq} ${text}`)).found;
  return Object.assign(seen, { find });
}

Deno.test("a log is read from its export, newest first, and the images after it are not fetched", async () => {
  const scanner = startScanner();
  assert.deepEqual(await scanner.find(9), ["4 三", "3 二", "2 一", "0 你好"]);
  assert.deepEqual(scanner.reads, ["export"]);
  assert(scanner.bytes < 1000);
});

Deno.test("pages give the same when the export is cut short, or would hold up a reply that is watched", async () => {
  const cases = [
    [{ zip: ZIP.subarray(0, 100) }, ["export", "page"]],
    [{ steps: 500, isWatchedLive: true }, ["page"]],
    [{ steps: 500 }, ["export"]],
    [{ isWatchedLive: true }, ["export"]],
  ];
  for (const [options, reads] of cases) {
    const scanner = startScanner(options);
    assert.deepEqual([await scanner.find(2), scanner.reads], [["4 三", "3 二"], reads]);
  }
});
