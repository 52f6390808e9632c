// Simulates a slow network: a TCP proxy with a limited rate and a round-trip delay.
import { startTcpHop } from "./tcp_hop.ts";

const PACKET_BYTES = 1400;

/**
 * Like a tunnel, the link takes in all that it is given, so that the sender's own buffers show no backlog. A new
 * connection costs one round trip, as TCP's handshake does.
 */
export async function startPoorLink(url, { bytesPerSecond = 50_000, roundTripMs = 150 } = {}) {
  const target = new URL(url);
  const timers = new Set();
  const link = { bytesDown: 0 };

  function carry(from, to, freeAt) {
    const packets = [];
    function deliver() {
      while (packets[0]?.at <= performance.now()) packets.shift().send();
      if (packets.length > 0) wake();
    }
    function wake() {
      const timer = setTimeout(() => timers.delete(timer) && deliver(), Math.max(0, packets[0].at - performance.now()));
      timers.add(timer);
    }
    function enqueue(bytes, send) {
      freeAt = Math.max(freeAt, performance.now()) + bytes * 1000 / bytesPerSecond;
      if (packets.push({ at: freeAt + roundTripMs / 2, send }) === 1) wake();
    }
    from.on("data", (data) => {
      for (let start = 0; start < data.length; start += PACKET_BYTES) {
        const packet = data.subarray(start, start + PACKET_BYTES);
        enqueue(packet.length, () => to.write(packet));
      }
    }).on("close", () => to.destroyed || enqueue(0, () => to.end()));
  }

  const hop = await startTcpHop(() => target.port, ({ downstream, upstream }) => {
    carry(downstream, upstream, performance.now() + roundTripMs);
    carry(upstream.on("data", ({ length }) => link.bytesDown += length), downstream, 0);
  });
  return Object.assign(link, {
    url: `${target.protocol}//127.0.0.1:${hop.port}`,
    [Symbol.dispose]() {
      hop[Symbol.dispose]();
      timers.forEach(clearTimeout);
    },
  });
}
