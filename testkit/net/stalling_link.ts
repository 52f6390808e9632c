import { pipeBothWays, startTcpHop } from "./tcp_hop.ts";

/** A TCP hop to `url` whose downlink can be stalled. Pausing a TLS socket in Deno does not stop it reading. */
export async function startLink(url) {
  const target = new URL(url);
  const hop = await startTcpHop(() => target.port, pipeBothWays);
  let stalled = [];
  return {
    url: `${target.protocol}//127.0.0.1:${hop.port}`,
    /** Resolves when the near end next sends on a stalled connection. Later connections are not stalled. */
    stall() {
      stalled = [...hop.pairs];
      for (const { far } of stalled) far.unpipe();
      return new Promise((resolve) => stalled.forEach(({ near }) => near.once("data", resolve)));
    },
    flow: () => stalled.forEach(({ near, far }) => far.pipe(near)),
    [Symbol.dispose]: hop[Symbol.dispose],
  };
}
