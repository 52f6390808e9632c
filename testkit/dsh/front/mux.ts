// Serves one client's /api/remote.mux socket, on which the Remote API multiplexes all its streams.
import { clientFrame } from "./requests.ts";

const PING_MS = 2000;
const MAX_UNANSWERED_PINGS = 2;

export function serveMux(socket, { gateway, current, violation }) {
  const streams = new Map();
  const schema = clientFrame(current);
  const send = (frame) => socket.send(JSON.stringify(frame), () => {});

  function hangUp(code, reason) {
    violation(`remote.mux: ${reason}`);
    socket.close(code);
  }

  async function open({ streamId, endpoint, payload }) {
    const stream = new AbortController();
    const { signal } = stream;
    streams.set(streamId, stream);
    const push = (value) => signal.aborted || send({ type: "item", streamId, value });
    function close(frame) {
      if (signal.aborted) return;
      send({ ...frame, streamId });
      forget(streamId);
    }
    const error = await gateway.open(endpoint, payload, { push, end: () => close({ type: "end" }), signal });
    if (error) close({ type: "error", error });
  }

  function forget(streamId) {
    streams.get(streamId)?.abort();
    streams.delete(streamId);
  }

  function receive(data, isBinary) {
    if (isBinary) return hangUp(1003, "A binary frame");
    let frame;
    try {
      frame = schema.parse(JSON.parse(data));
    } catch {
      return hangUp(1008, `An invalid frame: ${String(data).slice(0, 200)}`);
    }
    // A cancel gets no reply, not even `end`.
    if (frame.type === "cancel") forget(frame.streamId);
    if (frame.type !== "open") return;
    if (streams.has(frame.streamId)) hangUp(1008, `The stream id ${frame.streamId} is in use`);
    else open(frame);
  }

  let unanswered = 0;
  const beat = () => unanswered++ < MAX_UNANSWERED_PINGS ? socket.ping() : socket.terminate();
  const heartbeat = current ? setInterval(beat, PING_MS) : undefined;
  for (const sign of ["pong", "message"]) socket.on(sign, () => unanswered = 0);
  socket.on("message", receive).on("error", () => socket.terminate()).on("close", () => {
    clearInterval(heartbeat);
    for (const streamId of streams.keys()) forget(streamId);
  });
}
