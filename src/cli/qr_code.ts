// Draws a pairing link as a QR code in text, for a terminal or a pipe.
import { renderUnicodeCompact } from "uqr";

/**
 * Indexes in the 256-colour table that themes leave alone. Themes change the first 16, often to their opposites, and
 * some change 16 to 21 too.
 */
const [WHITE, BLACK] = [231, 232];

/** `text` as a QR code in characters, whose blocks are the light modules. */
export function qrCode(text: string): string {
  return renderUnicodeCompact(text, { border: 2 });
}

/** The QR code in fixed colours, so that it scans in any theme. */
export function paintedQrCode(text: string): string {
  const lines = qrCode(text).split("\n");
  // A terminal with line spacing shows the background between lines, so full blocks get a white background.
  const paint = (run: string) => `\x1b[38;5;${WHITE};48;5;${run.startsWith("█") ? WHITE : BLACK}m${run}`;
  return lines.map((line) => `${line.replace(/█+|[^█]+/g, paint)}\x1b[0m`).join("\n");
}

/** The size that the QR code needs, as in "57 by 31", if the window is smaller. */
export function missingRoom(text: string, window = windowSize()): string | undefined {
  const lines = qrCode(text).split("\n");
  const [width, height] = [lines[0]?.length ?? 0, lines.length + 2];
  return !window?.rows || (window.columns >= width && window.rows >= height) ? undefined : `${width} by ${height}`;
}

/** The painted QR code, with advice if the window is too small for it. */
export function terminalQrCode(text: string, window = windowSize()): string {
  const [code, size] = [paintedQrCode(text), missingRoom(text, window)];
  if (!size) return code;
  return `${code}\nTo see the whole code, make this window at least ${size}, or its text smaller.\n` +
    "The link, and what to do with it, are above the code.";
}

/** A terminal whose size was never set reports 0 by 0, or throws. */
function windowSize(): { columns: number; rows: number } | undefined {
  try {
    return Deno.consoleSize();
  } catch {
    return undefined;
  }
}
