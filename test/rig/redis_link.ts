import { Buffer } from "node:buffer";
import { once } from "node:events";
import { connect, createServer } from "node:net";

const MESSAGE_HEAD = /^\*3\r\n\$7\r\nmessage\r\n\$\d+\r\n[^\r]+\r\n\$(\d+)\r\n/;

/** A TCP hop between one node and Redis, which can lose a pub/sub message, or everything. */
export async function startRedisLink({ address }) {
  const sockets = new Set();
  let loss;
  let isSilent = false;
  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ port: address.port, host: address.host, noDelay: true });
    let isSubscriber = false;
    let rest = "";
    for (const socket of [near, far]) {
      sockets.add(socket.on("error", () => {}).on("close", () => isSilent || [near, far].map((end) => end.destroy())));
    }
    near.on("data", (bytes) => isSilent || far.write(bytes));
    far.setEncoding("latin1").on("data", (more) => {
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
        else near.write(Buffer.from(reply, "latin1"));
      }
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const cut = () => sockets.forEach((socket) => socket.destroy());
  return {
    address: { ...address, port: server.address().port },
    /** Resolves when the next message to this node that matches has been lost. */
    lose: (pattern) => new Promise((resolve) => loss = { pattern, resolve }),
    /** As if the cable were pulled: nothing passes, and nothing is closed. */
    silence: () => isSilent = true,
    mend() {
      cut();
      isSilent = false;
    },
    [Symbol.dispose]() {
      server.close();
      cut();
    },
  };
}
