// Attachments and exports. A connection has one under way at a time, and other frames pass its chunks.
import { Buffer } from "node:buffer";
import { HostError } from "../../host/host.ts";
import { MAX_FRAME_BYTES } from "../../protocol/frames.ts";
import { KIB, MIB } from "../../runtime/bytes.ts";
import { ProtocolError } from "../errors.ts";
import type { Call, Payload } from "./call.ts";

/** For an app that says it can read more than 1 MiB. */
const MAX_ATTACHMENT_FRAME_BYTES = 2 * MIB;
const MAX_ATTACHMENT_BYTES = 12 * MIB;
/** The most for a chunk in base64. A binary one may be larger, but would keep a pong waiting on a slow link. */
const CHUNK_BYTES = 48 * KIB;

export function attachment(payload: Payload<"Attachment">, call: Call): Promise<void> {
  const { maxFrameBytes = MAX_FRAME_BYTES, binary, ...request } = payload;
  const { sessions, client, reply } = call;
  const read = () => sessions.requireHost().attachment(request);
  return client.transfer(async () => {
    const image = await Promise.try(read).catch((error) => {
      // The spec has one code for a bad id and for a host that is down.
      throw error instanceof HostError ? new ProtocolError("E_NOT_FOUND", error.message) : error;
    });
    const maxBytes = Math.min(maxFrameBytes, MAX_ATTACHMENT_FRAME_BYTES);
    if (!binary) return await client.sender.whenFree(0, () => reply("s2c.ack", image, { maxBytes }));
    const bytes = Buffer.from(image.data, "base64");
    if (bytes.length > MAX_ATTACHMENT_BYTES) {
      throw new ProtocolError("E_TOO_LARGE", `The image takes ${bytes.length} bytes and the limit is 12 MiB`);
    }
    const sent = await sendChunks([bytes], { type: "s2c.session.attachment.chunk", binary }, call);
    reply("s2c.ack", { mediaType: image.mediaType, ...sent });
  });
}

export function exportLog({ sessionId, format, binary }: Payload<"Export">, call: Call): Promise<void> {
  if (format === "markdown") {
    throw new ProtocolError("E_UNSUPPORTED", "The capability sessionMarkdown is not available");
  }
  const { sessions, client, reply } = call;
  return client.transfer(async () => {
    const archive = sessions.requireHost().commands.export(sessionId, client.channel.socket.closing);
    const sent = await sendChunks(archive, { type: "s2c.session.export.chunk", binary }, call);
    reply("s2c.ack", { sessionId, fileName: "dsh-session-log.zip", mediaType: "application/zip", ...sent });
  });
}

async function sendChunks(
  source: Iterable<Uint8Array> | AsyncIterable<Uint8Array>,
  { type, binary }: { type: `s2c.session.${"attachment" | "export"}.chunk`; binary: boolean },
  { client, reply }: Call,
): Promise<{ chunks: number; bytes: number }> {
  const sent = { chunks: 0, bytes: 0 };
  for await (const body of chunksOf(source)) {
    const index = sent.chunks++;
    sent.bytes += body.length;
    await client.sender.whenFree(
      body.length,
      () => binary ? reply(type, { index }, { body }) : reply(type, { index, data: body.toString("base64") }),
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
