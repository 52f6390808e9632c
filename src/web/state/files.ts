// Turns a file that a person picks into a prompt's attachment: an image, scaled down if need be, or a text document.
import type { RequestPayload } from "../../protocol/requests.ts";

export const MAX_FILES = 4;
/** DSH refuses an image with a longer side. */
const MAX_SIDE = 2000;
/** In base64 characters. It is under DSH's own limit, and small enough for the bridge to send the image back. */
const MAX_IMAGE_LENGTH = 2_000_000;
const MAX_PHOTO_BYTES = 64 * 1024 * 1024;
const MAX_DOCUMENT_LENGTH = 256 * 1024;
/**
 * The types that can be sent unchanged. A JPEG is always redrawn, which turns it upright and drops its location data.
 */
const KEPT_TYPES = ["image/png", "image/gif", "image/webp"];

type Prompt = Required<RequestPayload<"c2s.session.sendPrompt">>;
type Image = NonNullable<Prompt["images"]>[number];
export type Attached = (Image | NonNullable<Prompt["documents"]>[number]) & { name: string };

export class FileError extends Error {
  constructor(readonly reason: "tooMany" | "badImage" | "notText" | "tooLong" | "empty", readonly fileName: string) {
    super(reason);
  }
}

export function attach(file: File): Promise<Attached> {
  if (file.size === 0) return Promise.reject(new FileError("empty", file.name));
  return file.type.startsWith("image/") && file.type !== "image/svg+xml" ? imageOf(file) : documentOf(file);
}

async function imageOf(file: File): Promise<Attached> {
  const { name, type, size } = file;
  const bitmap = size <= MAX_PHOTO_BYTES && await createImageBitmap(file).catch(() => undefined);
  if (!bitmap) throw new FileError("badImage", name);
  const { width, height } = bitmap;
  let scale = Math.min(1, MAX_SIDE / Math.max(width, height));
  // The browser takes a file's type from its name, and DSH refuses an image whose bytes are of another type.
  const isAsNamed = (await file.slice(0, 12).text()).toLowerCase().includes(type.slice("image/".length));
  const canKeep = scale === 1 && KEPT_TYPES.includes(type) && isAsNamed && size * 4 / 3 <= MAX_IMAGE_LENGTH;
  let url = canKeep ? await dataUrlOf(file) : undefined;
  for (; !url || url.length > MAX_IMAGE_LENGTH; scale *= 0.75) {
    const canvas = document.createElement("canvas");
    [canvas.width, canvas.height] = [Math.round(width * scale) || 1, Math.round(height * scale) || 1];
    const context = canvas.getContext("2d") as CanvasRenderingContext2D;
    // JPEG has no transparency, so without a white background transparent pixels would turn black.
    Object.assign(context, { fillStyle: "white", imageSmoothingQuality: "high" }).fillRect(0, 0, width, height);
    context.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
    url = canvas.toDataURL("image/jpeg", 0.85);
  }
  bitmap.close();
  const mediaType = url.slice("data:".length, url.indexOf(";")) as Image["mediaType"];
  return { name, mediaType, data: url.slice(url.indexOf(",") + 1) };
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
  const start = await file.slice(0, 4 * MAX_DOCUMENT_LENGTH).arrayBuffer();
  let text;
  try {
    text = new TextDecoder("utf-8", { fatal: true }).decode(start, { stream: start.byteLength < file.size });
  } catch {
    throw new FileError("notText", name);
  }
  if (text.includes("\0") || text.startsWith("%PDF-")) throw new FileError("notText", name);
  if (text.length > MAX_DOCUMENT_LENGTH) throw new FileError("tooLong", name);
  return { name, mediaType: type.startsWith("text/") ? type : "text/plain", text };
}
