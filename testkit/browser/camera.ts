// Stands in for a phone's camera with a canvas that shows a QR code. The page's stream is `globalThis.camera`.
import { encode } from "uqr";

/** A later call changes what a camera that is already on sees. */
export function showToCamera(page, text) {
  return page.evaluate((rows) => {
    const isOn = Boolean(globalThis.rows);
    globalThis.rows = rows;
    if (isOn) return;
    const canvas = Object.assign(document.createElement("canvas"), { width: rows.length * 6, height: rows.length * 6 });
    const context = canvas.getContext("2d");
    setInterval(() =>
      globalThis.rows.forEach((row, y) =>
        row.forEach((isDark, x) => {
          Object.assign(context, { fillStyle: isDark ? "black" : "white" }).fillRect(x * 6, y * 6, 6, 6);
        })
      ), 100);
    navigator.mediaDevices.getUserMedia = () => Promise.resolve(globalThis.camera = canvas.captureStream());
  }, encode(text, { border: 4, minVersion: 10 }).data);
}
