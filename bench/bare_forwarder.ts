// The least that a process between DSH and a phone must do: pass each frame on, unread.
import { once } from "node:events";
import { createServer } from "node:http";
import { WebSocket, WebSocketServer } from "ws";

const sockets = new WebSocketServer({ noServer: true });
const server = createServer().on("upgrade", async (request, stream, head) => {
  const upstream = new WebSocket(new URL(request.url, Deno.args[0]));
  await once(upstream, "open");
  sockets.handleUpgrade(request, stream, head, (reader) => {
    upstream.on("message", (data) => reader.send(data, { binary: false }));
    reader.on("close", () => upstream.terminate());
  });
});
server.listen(0, "127.0.0.1", () => console.log(`Forwarding at http://127.0.0.1:${server.address().port},`));
