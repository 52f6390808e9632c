// Reads a QR code from a camera frame. It is bundled apart from the app, and fetched only when the camera is opened.
import jsQR from "jsqr";

export function readQrCode({ data, width, height }: ImageData): string | undefined {
  return (jsQR as unknown as typeof jsQR.default)(data, width, height)?.data;
}
