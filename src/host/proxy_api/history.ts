// Reads a page of a session's log from DSH 0.1.0, as it arrives. The page has a record for each token that the model
// wrote, so a megabyte of replies comes with some 80 MB of such chunks. Those of a reply that has a final message or was
// tried again are dropped unparsed, and the others are merged.
import { Buffer } from "node:buffer";
import { setImmediate } from "node:timers/promises";
import * as z from "zod";
import { parseJson } from "../../runtime/bytes.ts";
import { JsonItems } from "../../runtime/json_items.ts";
import { PAGE_TIMEOUT_MS } from "../base_adapter.ts";
import { WireEvent } from "../events.ts";
import { chunkIn, ENDS_ATTEMPT } from "../reply_chunks.ts";
import { expect, type Rpc } from "../rpc.ts";
import { Projections } from "../schemas.ts";

const METHOD = "session.history";
/** The records are at `result.value.events`. */
const RECORDS_DEPTH = 3;
const CHUNK_START = Buffer.from('{"event":{"type":"assistant/chunk"');
/** Other work gets a turn after about 10 ms of parsing. */
const PARSED_AT_ONCE = 2000;

const EventRecord = z.object({ event: WireEvent });
const Page = z.object({ hasMore: z.boolean(), projections: Projections.optional() });

/** A chunk's record that has not been parsed, or an event. */
type Entry = Buffer | WireEvent;

/** The first and the last event stay in any case, since the pages next to this one are asked for by their seqs. */
export async function readHistory(rpc: Rpc, request: object, signal?: AbortSignal) {
  const events: WireEvent[] = [];
  async function read(body: AsyncIterable<Uint8Array>): Promise<string> {
    const records = new JsonItems(RECORDS_DEPTH);
    let attempt: Entry[] = [];
    for await (const piece of body) {
      for (const record of records.push(piece)) {
        if (events.length === 0) {
          events.push(eventOf(record));
          continue;
        }
        const entry = isChunk(record) ? record : eventOf(record);
        attempt.push(entry);
        if (Buffer.isBuffer(entry) || !ENDS_ATTEMPT.has(entry.type)) continue;
        if (entry.type === "step/end") await addMerged(attempt, events);
        else for (const it of attempt) if (!Buffer.isBuffer(it) && it.type !== "assistant/chunk") events.push(it);
        attempt = [];
      }
    }
    await addMerged(attempt, events);
    return records.rest;
  }
  const page = await rpc.call(METHOD, request, { returns: Page, timeoutMs: PAGE_TIMEOUT_MS, signal, read });
  return { ...page, events };
}

/** Adds the entries of a reply that has no final message. Each run of its text or thinking becomes one chunk. */
async function addMerged(entries: Entry[], events: WireEvent[]): Promise<void> {
  let run: ReturnType<typeof chunkIn>;
  for (const [index, entry] of entries.entries()) {
    if (index % PARSED_AT_ONCE === PARSED_AT_ONCE - 1) await setImmediate();
    const event = Buffer.isBuffer(entry) ? eventOf(entry) : entry;
    const chunk = event.type === "assistant/chunk" ? chunkIn(event) : undefined;
    // The first chunk stays whatever it holds, since the reply's row has its seq. So does the last entry.
    const isDroppable = [event, events.at(-1)].every((it) => it?.type === "assistant/chunk") &&
      index < entries.length - 1;
    if (isDroppable && chunk && chunk.type === run?.type) run.text += chunk.text;
    else if (chunk || !isDroppable) {
      run = chunk;
      events.push(chunk ? { ...event, data: { chunk } } : event);
    }
  }
}

function isChunk(record: Buffer): boolean {
  for (let at = 0; at < CHUNK_START.length; at++) if (record[at] !== CHUNK_START[at]) return false;
  return true;
}

function eventOf(record: Buffer): WireEvent {
  return expect(EventRecord, parseJson(record.toString()), METHOD).event;
}
