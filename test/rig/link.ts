import { once } from "node:events";
import { connect, createServer } from "node:net";

/** A TCP hop to `url` whose downlink can be stalled. Pausing a TLS socket in Deno does not stop it reading. */
export async function startLink(url) {
  const target = new URL(url);
  const pairs = [];
  let stalled = [];
  const server = createServer((near) => {
    const far = connect(target.port, target.hostname);
    for (const socket of [near, far]) socket.on("error", () => [near, far].forEach((end) => end.destroy()));
    near.pipe(far).pipe(near);
    pairs.push({ near, far });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `${target.protocol}//127.0.0.1:${server.address().port}`,
    /** Resolves when the near end next sends on a stalled connection. Later connections are not stalled. */
    stall() {
      stalled = [...pairs];
      for (const { far } of stalled) far.unpipe();
      return new Promise((resolve) => stalled.forEach(({ near }) => near.once("data", resolve)));
    },
    flow: () => stalled.forEach(({ near, far }) => far.pipe(near)),
    [Symbol.dispose]() {
      server.close();
      for (const { near, far } of pairs) [near, far].forEach((end) => end.destroy());
    },
  };
}
