// A file of its own, which is fetched only when the camera is opened.
import jsQR from "jsqr";

export function readQrCode({ data, width, height }: ImageData): string | undefined {
  return (jsQR as unknown as typeof jsQR.default)(data, width, height)?.data;
}
