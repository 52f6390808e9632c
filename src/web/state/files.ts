// Turns a file that a person picks into a prompt's attachments: an image, scaled or cut if need be, or a text document.
import { MAX_PROMPT_LENGTH } from "../../protocol/constants.ts";
import type { RequestPayload } from "../../protocol/requests.ts";
import { type Area, planSlices } from "./image_slices.ts";

/** Below this scale, the text in a screenshot gets hard to read. */
const READABLE_SCALE = 0.5;
/** In base64 characters. It is under DSH's own limit, and small enough for the bridge to send the image back. */
const MAX_IMAGE_LENGTH = 2_000_000;
const MAX_PHOTO_BYTES = 64 * 1024 * 1024;
/**
 * The types that can be sent unchanged. A JPEG is always redrawn, which turns it upright and drops its location data.
 */
const KEPT_TYPES = ["image/png", "image/gif", "image/webp"];

type Prompt = Required<RequestPayload<"c2s.session.sendPrompt">>;
type Image = NonNullable<Prompt["images"]>[number];
export type Attached = (Image | NonNullable<Prompt["documents"]>[number]) & { name: string };

export interface Prepared {
  /** Several if a long image was cut up. */
  parts: Attached[];
  /** What the person should know before sending: the scale that it was shrunk to, or the share of it that was taken. */
  loss?: { kind: "shrunk" | "partial"; percent: number };
}

export class FileError extends Error {
  constructor(readonly reason: "tooMany" | "badImage" | "notText" | "tooLong" | "empty", readonly fileName: string) {
    super(reason);
  }
}

export async function attach(file: File, maxParts: number): Promise<Prepared> {
  if (file.size === 0) throw new FileError("empty", file.name);
  const isImage = file.type.startsWith("image/") && file.type !== "image/svg+xml";
  return isImage ? await imageOf(file, maxParts) : { parts: [await documentOf(file)] };
}

async function imageOf(file: File, maxParts: number): Promise<Prepared> {
  const { name, type, size } = file;
  const bitmap = size <= MAX_PHOTO_BYTES && await createImageBitmap(file).catch(() => undefined);
  if (!bitmap) throw new FileError("badImage", name);
  const { areas, scale, share, isLong } = planSlices(bitmap, maxParts);
  // The browser takes a file's type from its name, and DSH refuses an image whose bytes are of another type.
  const isAsNamed = (await file.slice(0, 12).text()).toLowerCase().includes(type.slice("image/".length));
  const isUnchanged = scale === 1 && share === 1 && areas.length === 1;
  const canKeep = isUnchanged && KEPT_TYPES.includes(type) && isAsNamed && size * 4 / 3 <= MAX_IMAGE_LENGTH;
  const images = canKeep ? [{ url: await dataUrlOf(file), scale }] : areas.map((area) => jpegOf(bitmap, area, scale));
  bitmap.close();
  const parts = images.map(({ url }, at) => ({
    name: images.length > 1 ? `${name} (${at + 1} of ${images.length})` : name,
    mediaType: url.slice("data:".length, url.indexOf(";")) as Image["mediaType"],
    data: url.slice(url.indexOf(",") + 1),
  }));
  const percent = (fraction: number) => Math.max(1, Math.floor(fraction * 100));
  if (share < 1) return { parts, loss: { kind: "partial", percent: percent(share) } };
  // Every photo from a camera is shrunk a lot, and loses nothing that matters.
  const isPhoto = !isLong && !KEPT_TYPES.includes(type);
  const least = Math.min(...images.map(({ scale }) => scale));
  return isPhoto || least >= READABLE_SCALE ? { parts } : { parts, loss: { kind: "shrunk", percent: percent(least) } };
}

/** The result has a smaller scale than was asked for if it would otherwise have too many bytes. */
function jpegOf(bitmap: ImageBitmap, area: Area, scale: number): { url: string; scale: number } {
  const canvas = document.createElement("canvas");
  const [width, height] = [Math.round(area.width * scale) || 1, Math.round(area.height * scale) || 1];
  const context = Object.assign(canvas, { width, height }).getContext("2d") as CanvasRenderingContext2D;
  // JPEG has no transparency, so without a white background transparent pixels would turn black.
  Object.assign(context, { fillStyle: "white", imageSmoothingQuality: "high" }).fillRect(0, 0, width, height);
  context.drawImage(bitmap, area.x, area.y, area.width, area.height, 0, 0, width, height);
  const url = canvas.toDataURL("image/jpeg", 0.85);
  return url.length > MAX_IMAGE_LENGTH ? jpegOf(bitmap, area, scale * 0.75) : { url, scale };
}

export function dataUrlOf(blob: Blob): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result as string);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(blob);
  });
}

async function documentOf(file: File): Promise<Attached> {
  const { name, type } = file;
  // Enough to hold the longest document, and to tell whether a longer file is text at all.
  const start = await file.slice(0, 4 * MAX_PROMPT_LENGTH).arrayBuffer();
  let text;
  try {
    text = new TextDecoder("utf-8", { fatal: true }).decode(start, { stream: start.byteLength < file.size });
  } catch {
    throw new FileError("notText", name);
  }
  if (text.includes("\0") || text.startsWith("%PDF-")) throw new FileError("notText", name);
  if (text.length > MAX_PROMPT_LENGTH) throw new FileError("tooLong", name);
  return { name, mediaType: type.startsWith("text/") ? type : "text/plain", text };
}
