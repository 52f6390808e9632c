// Runs a command in a real pseudo-terminal, and scans the QR code in its output as a phone's camera would.
import jsQR from "jsqr";
import { findProgram } from "./programs.ts";

const PYTHON = findProgram("python3");
export const hasTerminal = PYTHON !== undefined;

/** A child copies the terminal's output, and the parent becomes the command, so that signals to its pid reach it. */
const PTY = `
import fcntl, os, struct, sys, termios
master, tty = os.openpty()
fcntl.ioctl(tty, termios.TIOCSWINSZ, struct.pack("4H", int(sys.argv[2]), int(sys.argv[1]), 0, 0))
if os.fork() == 0:
    os.close(tty)
    try:
        while data := os.read(master, 4096): os.write(1, data)
    except OSError: pass
    os._exit(0)
for fd in (0, 1, 2): os.dup2(tty, fd)
os.execv(sys.argv[3], sys.argv[3:])`;

/** For the `via` of `startCommand`. All that the command prints then arrives as stdout. */
export function terminal({ columns = 120, rows = 50 } = {}) {
  return [PYTHON, "-c", PTY, String(columns), String(rows)];
}

/** Grey levels. Like many light themes, this one swaps the black and the white of the first 16 colours. */
export const THEMES = {
  dark: { text: 220, background: 20, black: 0, white: 255 },
  light: { text: 40, background: 245, black: 245, white: 40 },
};

/** Each cell's character and grey levels. */
function cellsOf(line, theme) {
  let { text, background } = theme;
  const greyOf = (index) => index === 231 ? 255 : index >= 232 ? 8 + 10 * (index - 232) : NaN;
  return line.split("\x1b").flatMap((part, i) => {
    const [, style = "", rest] = (i === 0 ? /^()(.*)/ : /^\[([\d;]*)m(.*)/).exec(part);
    for (const [code, layer, index] of style.matchAll(/([34])8;5;(\d+)|\d+/g)) {
      if (code === "0") ({ text, background } = theme);
      if (layer === "3" || code === "97") text = layer ? greyOf(+index) : theme.white;
      if (layer === "4" || code === "40") background = layer ? greyOf(+index) : theme.black;
    }
    return [...rest].map((character) => ({ character, text, background }));
  });
}

/** Reads the QR code in `output` without trying it inverted. `gap` rows of a cell's 12 are left between the lines. */
export function scan(output, theme = THEMES.dark, gap = 0) {
  const [width, height, margin] = [6, 12, 24];
  const lines = output.split(/\r?\n/).map((line) => cellsOf(line, theme))
    .filter((cells) => cells.length > 20 && cells.every(({ character }) => "█▀▄ ".includes(character)));
  const size = [lines[0].length * width + 2 * margin, lines.length * height + 2 * margin];
  const pixels = new Uint8ClampedArray(size[0] * size[1] * 4).map((_, i) => {
    const [x, y] = [(i >> 2) % size[0] - margin, Math.floor((i >> 2) / size[0]) - margin];
    const cell = lines[Math.floor(y / height)]?.[Math.floor(x / width)];
    const isInk = y % height >= gap && (y % height < height / 2 ? "█▀" : "█▄").includes(cell?.character);
    return isInk ? cell.text : (cell ?? theme).background;
  });
  return jsQR(pixels, ...size, { inversionAttempts: "dontInvert" })?.data;
}
