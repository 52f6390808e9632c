// Makes an HTTP server that has no port of its own time out slow requests. `node:http` starts the timer that checks
// for them only when the server begins to listen.
import type { Server } from "node:http";

export function startRequestTimeouts(server: Server): void {
  server.emit("listening");
}
