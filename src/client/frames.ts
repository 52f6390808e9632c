import { BINARY_FORMAT, type Pushes, type Replies } from "../protocol/frames.ts";

type Frames = Pushes & Replies;
export type Frame = {
  [T in keyof Frames]: { type: T; payload: Frames[T]; id?: string; seq?: number; body?: Blob };
}[keyof Frames];

export async function decodeFrame(data: string | Blob): Promise<Frame> {
  if (typeof data === "string") return JSON.parse(data);
  const prefix = new DataView(await data.slice(0, 5).arrayBuffer());
  if (prefix.getUint8(0) === BINARY_FORMAT.deflated) {
    return await new Response(data.slice(1).stream().pipeThrough(new DecompressionStream("deflate-raw"))).json();
  }
  const end = 5 + prefix.getUint32(1);
  return { ...JSON.parse(await data.slice(5, end).text()), body: data.slice(end) };
}
