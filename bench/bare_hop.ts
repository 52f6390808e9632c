// The least that any relay must do: take an op over HTTP, pass it to one WebSocket, and return the answer.
// It checks nothing and limits nothing.
import { createServer } from "node:http";
import { WebSocketServer } from "ws";

const waiting = new Map();
let desktop;
let calls = 0;

const server = createServer((request, response) => {
  let body = "";
  request.setEncoding("utf8").on("data", (more) => body += more).on("end", () => {
    const id = String(++calls);
    waiting.set(id, response);
    desktop.send(JSON.stringify({ t: "req", id, ...JSON.parse(body) }));
  });
});
new WebSocketServer({ server }).on("connection", (socket) => {
  desktop = socket.on("message", (data) => {
    const { t, id, value } = JSON.parse(data);
    if (t === "hello") return socket.send('{"t":"welcome"}');
    waiting.get(id).setHeader("content-type", "application/json").end(JSON.stringify({ ok: true, value }));
    waiting.delete(id);
  });
});
server.listen(0, "127.0.0.1", () => console.log(`Relaying at http://127.0.0.1:${server.address().port},`));
