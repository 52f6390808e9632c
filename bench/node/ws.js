// The broadcast of ws's README: the same bytes to every client.
import { Buffer } from "node:buffer";
import { createServer } from "node:http";
import { WebSocketServer } from "ws";
import { forwardTokens } from "./upstream.js";

const server = createServer();
const { clients } = new WebSocketServer({ server });
forwardTokens(server, (frame) => {
  const bytes = Buffer.from(JSON.stringify(frame));
  for (const client of clients) client.send(bytes, { binary: false });
});
