import { once } from "node:events";
import { connect, createServer } from "node:net";

/** A plain TCP load balancer: each connection goes to the next of `ports`, whether or not that is alive. */
export async function startBalancer(ports) {
  const sockets = new Set();
  let turn = 0;
  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ port: ports[turn++ % ports.length], host: "127.0.0.1", noDelay: true });
    for (const socket of [near, far]) {
      socket.on("error", () => [near, far].forEach((end) => end.destroy())).on("close", () => sockets.delete(socket));
      sockets.add(socket);
    }
    near.pipe(far).pipe(near);
  });
  await once(server.listen({ port: 0, host: "127.0.0.1", backlog: 2048 }), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    [Symbol.dispose]() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
