// Reads files of a repository without git. The agent can put anything in their place, such as a FIFO that would block
// the read for ever, so only regular files of a bounded size are read.
import { constants } from "node:fs";
import { open, stat } from "node:fs/promises";

interface RegularFile {
  bytes: Uint8Array<ArrayBuffer>;
  mtime: Date;
}

/** Undefined if the file is missing, unreadable, not regular, or larger than `maxBytes`. */
export async function readRegularFile(path: string, maxBytes: number): Promise<RegularFile | undefined> {
  // Merely opening a device can have effects, so look first.
  if (!(await stat(path).catch(() => undefined))?.isFile()) return undefined;
  const file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK).catch(() => undefined);
  if (!file) return undefined;
  try {
    const stats = await file.stat();
    if (!stats.isFile() || stats.size > maxBytes) return undefined;
    const bytes = new Uint8Array(stats.size);
    let length = 0;
    while (length < bytes.length) {
      const { bytesRead } = await file.read(bytes, length, bytes.length - length);
      if (bytesRead === 0) break;
      length += bytesRead;
    }
    return { bytes: bytes.subarray(0, length), mtime: stats.mtime };
  } finally {
    await file.close();
  }
}
