import process from "node:process";
import { WebSocket } from "ws";

/** Passes on each token of the DSH that the command line names, in the envelope that the bridge gives it. */
export function forwardTokens(server, broadcast) {
  let seq = Date.now() * 1000;
  new WebSocket(`${process.argv[2]}/api/events.mux`).on("message", (message) => {
    const { sessionId, event } = JSON.parse(message).payload;
    const data = { text: event.data.chunk.text, ts: event.time };
    const payload = { sessionId, kind: "message.delta", seq: 0, data };
    broadcast({ v: 2, type: "s2c.session.event", seq: ++seq, ts: Date.now(), payload });
  }).on("close", () => process.exit()).on("open", () => {
    server.listen(0, "127.0.0.1", () => console.log(`Serving at http://127.0.0.1:${server.address().port},`));
  });
}
