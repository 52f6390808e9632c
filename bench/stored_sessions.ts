// Fills a home of the real DSH with sessions that it has not loaded. DSH plays only about 50 rows a second, so it plays
// a few originals, and the sessions are copies of the files that it wrote for those.
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { zstdCompressSync, zstdDecompressSync } from "node:zlib";
import { tempDir } from "../testkit/bridge/cli.ts";
import { playSession, startRealDsh } from "./real_dsh.ts";
import { Seeded, SeededChinese } from "./seeded.ts";
import { turnsOf } from "./work.ts";

/** The least number of rows in each original. Every second one is in Chinese. */
const SHORT_ROWS = [30, 20, 40, 5, 60, 10, 20, 5, 10, 40];
const LONG_ROWS = 240;
/** A long session is the long original several times over. Places count from 0, newest first. */
const HUNDREDS = { every: 20, times: 3 };
export const THOUSANDS = { place: 20, times: 22 };
const HOUR_MS = 3_600_000;
const LOG = "session.jsonl.zstd";

/**
 * Returns the `root` to start DSH on, and the `sessions`, newest first. The last prompt of each has a `word` that only
 * the copies of its original have, and the ten newest are all of different originals.
 */
export async function storeSessions(parts, count) {
  const root = parts.use(tempDir()).path;
  const originals = await playOriginals(root);
  const [project] = readdirSync(join(root, "dsh/sessions"));
  const folderOf = (id) => join(root, "dsh/sessions", project, id);
  // DSH lists a session that it has not loaded with the title and time that it finds in this cache.
  const cachePath = join(root, "dsh/storages/session_projcache.json");
  const cache = JSON.parse(readFileSync(cachePath, "utf8"));
  const logs = originals.map(({ id, ...original }) => {
    const [[header], ...batches] = readBatches(readFileSync(join(folderOf(id), LOG)));
    rmSync(folderOf(id), { recursive: true });
    return { ...original, header, batches, cached: cache.tables.sessions[id] };
  });
  const long = logs.pop();
  const shorts = logs.map((log) => repeated(log, 1));
  const [hundreds, thousands] = [HUNDREDS, THOUSANDS].map(({ times }) => repeated(long, times));

  const random = new Seeded(1);
  cache.tables.sessions = {};
  const sessions = Array.from({ length: count }, (_, place) => {
    const usual = (place + 1) % HUNDREDS.every === 0 ? hundreds : shorts[place % shorts.length];
    const { header, body, cached, word, title, messages } = place === THOUSANDS.place ? thousands : usual;
    const [id, createdAt] = [`session-${random.uuid()}`, header.createdAt - (place + 1) * HOUR_MS];
    mkdirSync(folderOf(id));
    writeFileSync(join(folderOf(id), LOG), Buffer.concat([frameOf([{ ...header, id, createdAt }]), body]));
    const record = cache.tables.sessions[id] = structuredClone(cached);
    record.identity.createdAt = record.rows.sessionListMetadata.val.lastPromptAt = createdAt;
    record.rows.title.val = title;
    return { id, word, title, messages };
  });
  writeFileSync(cachePath, JSON.stringify(cache));
  return { root, sessions };
}

/** Returns the `root` to start DSH on, and the `sessionId` of its one session, which has `turn` so many `times`. */
export async function storeRepeatedTurn(parts, turn, times) {
  const root = parts.use(tempDir()).path;
  let sessionId;
  {
    await using playing = new AsyncDisposableStack();
    sessionId = await playSession(await startRealDsh(playing, root), [turn]);
  }
  const [project] = readdirSync(join(root, "dsh/sessions"));
  const path = join(root, "dsh/sessions", project, sessionId, LOG);
  const [header, ...batches] = readBatches(readFileSync(path));
  writeFileSync(path, Buffer.concat([frameOf(header), repeated({ batches }, times).body]));
  return { root, sessionId };
}

async function playOriginals(root) {
  await using parts = new AsyncDisposableStack();
  const dsh = await startRealDsh(parts, root);
  const originals = [];
  for (const [at, rows] of [...SHORT_ROWS, LONG_ROWS].entries()) {
    const random = new (at % 2 ? SeededChinese : Seeded)(at + 1);
    const turns = [...turnsOf(random, { rows })];
    const word = at % 2 ? `第${at}号故障` : `ticket${at}x`;
    turns.at(-1).prompt += at % 2 ? `请看${word}的记录。` : ` See ${word}.`;
    const [id, title] = [await playSession(dsh, turns), random.phrase(3, 6)];
    await dsh.call("session.rename", { sessionId: id, title });
    originals.push({ id, word, title, messages: turns.reduce((sum, { steps }) => sum + 1 + steps.length, 0) });
  }
  return originals;
}

/** A log is a Zstandard frame of JSON lines for each of DSH's writes. The first has only the header. */
function readBatches(bytes) {
  const batches = [];
  while (bytes.length > 0) {
    const { buffer, engine } = zstdDecompressSync(bytes, { info: true });
    assert(engine.bytesWritten > 0);
    batches.push(String(buffer).trimEnd().split("\n").map((line) => JSON.parse(line)));
    bytes = bytes.subarray(engine.bytesWritten);
  }
  return batches;
}

function frameOf(records) {
  return zstdCompressSync(records.map((record) => `${JSON.stringify(record)}\n`).join(""));
}

/** Adds the `body` of a log that has the original's events `times` over, with their seqs and turns counting on. */
function repeated(log, times) {
  const records = log.batches.flat();
  const [seqs, turns] = [records.at(-1).seq + 1, records.filter(({ type }) => type === "turn/end").length];
  const frames = Array.from({ length: times }, (_, round) => {
    const shift = (key, value) => {
      if (key === "seq" || key === "seq0") return value + round * seqs;
      if (key === "turn") return value + round * turns;
      return key.endsWith("Seqs") ? value.map((seq) => seq + round * seqs) : value;
    };
    return JSON.parse(JSON.stringify(log.batches), shift).map(frameOf);
  });
  return { ...log, body: Buffer.concat(frames.flat()), messages: log.messages * times };
}
