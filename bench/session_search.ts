// A search inside conversations, over sessions that the real DSH has not loaded.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { eventually } from "../testkit/inbox.ts";
import { newBridge, phoneAt, startBridge } from "./bridges.ts";
import { against, median, printTable } from "./figures.ts";
import { deltaOf, takeFrames } from "./reading.ts";
import { startRealDsh } from "./real_dsh.ts";
import { alternate, timed } from "./rounds.ts";
import { StampedStream } from "./stamped_stream.ts";
import { storeSessions, THOUSANDS } from "./stored_sessions.ts";
import { residentBytes } from "./usage.ts";

const SESSIONS = 1000;
const ROUNDS = 3;
/** Where the newest session with the word is. */
const PLACES = { "The newest": 0, "The sixth": 5, "The twentieth": 19 };
const PAST_LONGEST = THOUSANDS.place + 1;
const ORDINARY = 100;
const NOWHERE = "zeppelin";
const TOKENS_PER_SECOND = 100;
const QUIET_MS = 8000;
const TARGETS = { firstMs: 1000, tokenMs: 50 };

/** Neither phone has TLS or a slow link. */
export async function sessionSearch() {
  await using parts = new AsyncDisposableStack();
  const { root, sessions } = await storeSessions(parts, SESSIONS);
  const dsh = await startRealDsh(parts, root);
  // The start that fills Deno's code cache takes more memory than any later one.
  await (await newBridge(parts, dsh.url).start()).stop();
  const bridge = await startBridge(parts, dsh.url);
  const connect = async (name) => parts.use(phoneAt(bridge.server.localUrl, await bridge.pairPhone(name))).connect();
  const [searcher, watcher] = [await connect("Searcher"), await connect("Watcher")];
  const usage = [];
  async function noteUsage(when) {
    const megabytes = async ({ pid }) => (await residentBytes(pid) / 1e6).toFixed(0);
    const { attachedSessions } = await dsh.call("host.describe", {});
    const [own, dshs] = await Promise.all([bridge.server, dsh].map(megabytes));
    usage.push({ When: when, "Bridge, MB": own, "DSH, MB": dshs, "Sessions loaded": attachedSessions });
    return attachedSessions;
  }

  assert.equal(await noteUsage("Before"), 0);
  await firstResults(searcher, sessions);
  assert.equal(await noteUsage("After the first results"), 0);
  await wholeSearch(searcher, sessions);
  assert.equal(await noteUsage("After searching all"), 0);
  await tokenDelays(dsh, searcher, watcher);
  assert.equal(await noteUsage("After searching again, beside a session that streams"), 1);
  printTable("Resident memory", usage);
  await dshAlone(dsh, sessions);
}

/** Returns a function that asks on, as the web app does, until a page passes `isEnough`. */
function startSearch(socket, query) {
  let cursor;
  return async (isEnough) => {
    while (true) {
      const page = await socket.ask("c2s.sessions.search", { query, cursor }, "s2c.sessions.search");
      assert(page.total >= SESSIONS && page.unreadable === 0, JSON.stringify(page));
      if (query === NOWHERE) assert.deepEqual(page.hits, []);
      cursor = page.cursor;
      if (isEnough(page)) return page;
      assert(cursor);
    }
  };
}

/** Counts from the oldest, since the session that streams comes before the stored ones. */
const hasSearched = (count) => ({ searched, total }) => total - searched <= SESSIONS - count;

async function firstResults(socket, sessions) {
  const find = ({ id, word }) => async () => {
    const { ms, value: { hits: [hit] } } = await timed(() => startSearch(socket, word)(({ hits }) => hits.length > 0));
    assert.deepEqual([hit.sessionId, hit.match], [id, word]);
    return ms;
  };
  const finders = Object.entries(PLACES).map(([name, place]) => [name, find(sessions[place])]);
  const results = await alternate(ROUNDS, Object.fromEntries(finders));
  printTable(
    `The first result, over ${SESSIONS} sessions: medians of ${ROUNDS} rounds`,
    Object.entries(results).map(([name, times]) => ({
      "Session with the word": name,
      ms: median(times).toFixed(0),
      Target: against(median(times), TARGETS.firstMs),
    })),
  );
}

async function wholeSearch(socket, sessions) {
  const { ms } = await timed(() => startSearch(socket, NOWHERE)(hasSearched(SESSIONS)));
  printTable("A word that is nowhere", [{
    Sessions: SESSIONS,
    Messages: sessions.reduce((sum, { messages }) => sum + messages, 0),
    Seconds: (ms / 1000).toFixed(1),
    "Sessions a second": (SESSIONS * 1000 / ms).toFixed(0),
  }]);
}

/** DSH's own socket is read as well, to tell a delay in DSH from one in the bridge. */
async function tokenDelays(dsh, searcher, watcher) {
  const sessionId = await dsh.newSession();
  await watcher.open(sessionId);
  async function during(name, work) {
    const stream = new StampedStream({ perSecond: TOKENS_PER_SECOND });
    const direct = [];
    let hasEnded = false;
    using _ = await dsh.listen(({ type, data: { chunk } }) => {
      if (chunk?.type === "text-delta") direct.push(...stream.arrivalsIn(chunk.text));
      hasEnded ||= type === "turn/end";
    });
    takeFrames(watcher, (frame) => stream.receive(deltaOf(frame)));
    const { mean, p99, max } = await stream.play(dsh, sessionId, work);
    await eventually(() => hasEnded);
    const atDsh = stream.figuresOf(direct);
    return {
      Search: name,
      Tokens: direct.length,
      "Mean ms": mean.toFixed(1),
      "p99 ms": p99.toFixed(0),
      "Max ms": max.toFixed(0),
      "At DSH's socket": `${atDsh.mean.toFixed(1)}; ${atDsh.p99.toFixed(0)}; ${atDsh.max.toFixed(0)}`,
      "Target, p99": against(p99, TARGETS.tokenMs),
      "Target, max": against(max, TARGETS.tokenMs),
    };
  }

  await during("Warm-up", () => sleep(1000));
  const searchUntil = startSearch(searcher, NOWHERE);
  printTable(`Model token to another phone, ${TOKENS_PER_SECOND} a second`, [
    await during("None", () => sleep(QUIET_MS)),
    await during(`The newest ${PAST_LONGEST}, with the longest`, () => searchUntil(hasSearched(PAST_LONGEST))),
    await during(`The next ${ORDINARY}`, () => searchUntil(hasSearched(PAST_LONGEST + ORDINARY))),
  ]);
}

/** Where the time goes. To refuse an unknown id, DSH lists the headers of all logs and does nothing else. */
async function dshAlone(dsh, sessions) {
  const history = (sessionId) => dsh.call("session.history", { sessionId, maxMessages: 40 });
  async function download(sessionId) {
    const response = await fetch(`${dsh.url}/api/session.export?sessionId=${sessionId}`);
    assert(response.ok && (await response.bytes()).length > 0);
  }
  const unread = (round) => sessions[2 * PAST_LONGEST + round].id;
  const ms = (work) => async (round) => (await timed(() => work(round))).ms;
  const results = await alternate(ROUNDS, {
    "History of a short session": ms(async (round) => assert((await history(unread(round))).events.length > 0)),
    "History of an unknown id": ms(() => assert.rejects(history("session-unknown"), /not found/)),
    "Export of a short session, which lists no headers": ms((round) => download(unread(round))),
  });
  printTable(
    `DSH without the bridge: medians of ${ROUNDS} rounds`,
    Object.entries(results).map(([name, times]) => ({ Call: name, ms: median(times).toFixed(0) })),
  );
}
