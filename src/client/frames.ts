// Decodes what arrives on the socket: a text frame, a deflated one, or an envelope with raw bytes after it.
import { BINARY_FORMAT } from "../protocol/constants.ts";
import type { ServerFrame } from "../protocol/frames.ts";

export type Frame = ServerFrame & { body?: Blob };

export async function decodeFrame(data: string | Blob): Promise<Frame> {
  if (typeof data === "string") return JSON.parse(data);
  const prefix = new DataView(await data.slice(0, 5).arrayBuffer());
  if (prefix.getUint8(0) === BINARY_FORMAT.deflated) {
    return await new Response(data.slice(1).stream().pipeThrough(new DecompressionStream("deflate-raw"))).json();
  }
  const end = 5 + prefix.getUint32(1);
  return { ...JSON.parse(await data.slice(5, end).text()), body: data.slice(end) };
}
