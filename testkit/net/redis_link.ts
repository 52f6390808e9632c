// A TCP proxy between one relay node and Redis, which can lose a chosen pub/sub message, or all traffic.
import { Buffer } from "node:buffer";
import { startTcpHop } from "./tcp_hop.ts";

const MESSAGE_HEAD = /^\*3\r\n\$7\r\nmessage\r\n\$\d+\r\n[^\r]+\r\n\$(\d+)\r\n/;

export async function startRedisLink({ address }) {
  let loss;
  let isSilent = false;
  const hop = await startTcpHop(() => address.port, ({ downstream, upstream }) => {
    let isSubscriber = false;
    let rest = "";
    for (const socket of [downstream, upstream]) {
      socket.on("close", () => isSilent || [downstream, upstream].map((end) => end.destroy()));
    }
    downstream.on("data", (bytes) => isSilent || upstream.write(bytes));
    upstream.setEncoding("latin1").on("data", (more) => {
      if (isSilent) return;
      isSubscriber ||= more.includes("\r\nsubscribe\r\n");
      for (rest += more; rest;) {
        const [head, size] = isSubscriber
          ? MESSAGE_HEAD.exec(rest) ?? /^\*3\r\n\$9\r\nsubscribe\r\n\S+\r\n\S+\r\n:\d\r\n/.exec(rest) ?? []
          : [rest];
        const length = head?.length + (size ? Number(size) + 2 : 0);
        if (!(length <= rest.length)) return;
        const reply = rest.slice(0, length);
        rest = rest.slice(length);
        if (size && loss?.pattern.test(reply)) loss = loss.resolve();
        else downstream.write(Buffer.from(reply, "latin1"));
      }
    });
  });
  return {
    address: { ...address, port: hop.port },
    /** Resolves when the next message to this node that matches has been lost. */
    lose: (pattern) => new Promise((resolve) => loss = { pattern, resolve }),
    /** As if the cable were pulled: nothing passes, and nothing is closed. */
    silence: () => isSilent = true,
    mend() {
      hop.cut();
      isSilent = false;
    },
    [Symbol.dispose]: hop[Symbol.dispose],
  };
}
