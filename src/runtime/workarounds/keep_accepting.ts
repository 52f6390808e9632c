// Keeps a server accepting connections after an `accept()` has failed.
//
// When `accept()` fails, for want of file descriptors or because a caller gave up, Deno's `node:net` drops the error
// and never looks at that socket again. It emits nothing, so the program cannot know, and has to make it look
// regularly.
import type { Server } from "node:net";
import { type Cancel, every, SECOND, systemClock } from "../clock.ts";

/** The longest that a caller waits after a failure. The caller stays in the kernel's backlog, and is not refused. */
const RETRY_MS = SECOND;

/** The native object under a server. No public call reaches it. */
interface Handle {
  onread?: () => void;
  readStart(): void;
  readStop(): void;
}

/** For a TCP or Unix socket that is listening. `beforeRetry` can free descriptors for the attempt. */
export function keepAccepting(server: Server & { _handle?: Handle | null }, beforeRetry?: () => void): Cancel {
  // Where the failure is reported, as on Windows' named pipes, an error without a listener would end the process.
  server.on("error", () => {});
  return every(systemClock, RETRY_MS, () => {
    beforeRetry?.();
    const handle = server._handle;
    if (!handle) return;
    // A request to read makes Deno look at the socket, and so accept what waits. It makes no system call itself.
    handle.onread ??= () => {};
    handle.readStart();
    handle.readStop();
  });
}
