// The requests that download an attachment or a session's exported log. A connection has one download under way at a
// time, and other frames can overtake its chunks.
import { Buffer } from "node:buffer";
import { MAX_FRAME_BYTES } from "../../protocol/constants.ts";
import { KIB, MIB } from "../../runtime/bytes.ts";
import { HostError } from "../../sessions/errors.ts";
import { markdownOf } from "../../sessions/markdown_export.ts";
import { ProtocolError } from "../errors.ts";
import type { Call } from "./call.ts";

/** The most that an app can raise the 1 MiB limit to, with `maxFrameBytes`. */
const MAX_ATTACHMENT_FRAME_BYTES = 2 * MIB;
const MAX_ATTACHMENT_BYTES = 12 * MIB;
/** The protocol's limit for a chunk in base64. A binary chunk may be larger, but would delay a pong on a slow link. */
const CHUNK_BYTES = 48 * KIB;

const EXPORTS = {
  zip: { fileName: "dsh-session-log.zip", mediaType: "application/zip" },
  markdown: { fileName: "dsh-session.md", mediaType: "text/markdown; charset=utf-8" },
};

export function attachment(call: Call<"c2s.session.attachment">): Promise<void> {
  const { maxFrameBytes = MAX_FRAME_BYTES, binary, ...request } = call.payload;
  const { sessions, connection, reply } = call;
  const read = () => sessions.actions.attachment(request);
  return connection.transfer(async () => {
    const image = await Promise.try(read).catch((error) => {
      // The spec has one code for a bad id and for a host that is down.
      throw error instanceof HostError ? new ProtocolError("E_NOT_FOUND", error.message) : error;
    });
    const maxBytes = Math.min(maxFrameBytes, MAX_ATTACHMENT_FRAME_BYTES);
    if (!binary) return await connection.sender.sendBulk(0, () => reply(image, { maxBytes }));
    const bytes = Buffer.from(image.data, "base64");
    if (bytes.length > MAX_ATTACHMENT_BYTES) {
      throw new ProtocolError("E_TOO_LARGE", `The image takes ${bytes.length} bytes and the limit is 12 MiB`);
    }
    const sent = await sendChunks([bytes], { type: "s2c.session.attachment.chunk", binary }, call);
    reply({ mediaType: image.mediaType, ...sent });
  });
}

export function exportLog(call: Call<"c2s.session.export">): Promise<void> {
  const { payload: { sessionId, format = "zip", binary }, sessions, connection, reply } = call;
  const { closing } = connection.frames.socket;
  return connection.transfer(async () => {
    const file = format === "zip"
      ? sessions.actions.exportLog(sessionId, closing)
      : markdownOf(sessions.scanner, { sessionId, title: sessions.catalog.titleOf(sessionId) }, closing);
    const sent = await sendChunks(file, { type: "s2c.session.export.chunk", binary }, call);
    reply({ sessionId, ...EXPORTS[format], ...sent });
  });
}

async function sendChunks(
  source: Iterable<Uint8Array> | AsyncIterable<Uint8Array>,
  { type, binary }: { type: `s2c.session.${"attachment" | "export"}.chunk`; binary: boolean },
  { connection: { sender, frames }, id, entry }: Pick<Call<never>, "connection" | "id" | "entry">,
): Promise<{ chunks: number; bytes: number }> {
  const sent = { chunks: 0, bytes: 0 };
  for await (const body of chunksOf(source)) {
    // A phone that leaves before the end still has what it was sent.
    entry?.settle("done");
    await entry?.synced;
    const index = sent.chunks++;
    sent.bytes += body.length;
    await sender.sendBulk(
      body.length,
      () =>
        binary
          ? frames.send(type, { index }, { id, body })
          : frames.send(type, { index, data: body.toString("base64") }, { id }),
    );
  }
  return sent;
}

async function* chunksOf(source: Iterable<Uint8Array> | AsyncIterable<Uint8Array>): AsyncGenerator<Buffer> {
  let rest = Buffer.alloc(0);
  for await (const piece of source) {
    for (rest = Buffer.concat([rest, piece]); rest.length >= CHUNK_BYTES; rest = rest.subarray(CHUNK_BYTES)) {
      yield rest.subarray(0, CHUNK_BYTES);
    }
  }
  if (rest.length > 0) yield rest;
}
