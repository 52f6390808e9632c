import { startTcpHop } from "../testkit/net/tcp_hop.ts";

/** A TCP hop on loopback that can cut, swallow and stall. `target()` is the URL that it leads to now. */
export async function startFaultLink(target) {
  const hop = await startTcpHop(() => new URL(target()).port, (pair) => {
    Object.assign(pair, { bytesLeft: link.lifetime(), swallowed: new Set(link.isDark ? ["up", "down"] : []) });
    carry(pair, "up", pair.downstream, pair.upstream);
    carry(pair, "down", pair.upstream, pair.downstream);
  });

  function carry(pair, way, from, to) {
    from.on("data", (data) => {
      if (pair.swallowed.has(way) || pair.bytesLeft <= 0) return;
      const part = data.subarray(0, Math.min(data.length, pair.bytesLeft));
      pair.bytesLeft -= part.length;
      if (pair.bytesLeft > 0) return void to.write(part);
      link.cuts++;
      to.write(part, () => [from, to].forEach((end) => end.destroy()));
    }).on("close", () => {
      // A link that swallows packets swallows the one that closes it, too.
      if (!pair.swallowed.has(way)) to.end();
      if (to.destroyed) hop.pairs.delete(pair);
    });
  }

  const link = {
    /** How many connections have run out of bytes. */
    cuts: 0,
    /** How many bytes a new connection carries, both ways together, before it is cut. */
    lifetime: () => Infinity,
    /** While it is set, new connections are taken and carry nothing, for good. */
    isDark: false,
    /** `url`, by way of this link. */
    route: (url = target()) => url.replace(/:\d+/, `:${hop.port}`),
    /** Gives each open connection `bytes()` more. */
    cutAfter: (bytes) => hop.pairs.forEach((pair) => pair.bytesLeft > 0 && (pair.bytesLeft = bytes())),
    cut: hop.cut,
    /** The open connections stay open, and lose all that goes "up" from the caller, "down" to it, or both. */
    swallow: (ways) => hop.pairs.forEach((pair) => pair.swallowed = new Set(ways)),
    /** The callers stop reading, until the result is called. */
    stall() {
      const stalled = [...hop.pairs].map(({ upstream }) => upstream.pause());
      return () => stalled.forEach((upstream) => upstream.resume());
    },
    [Symbol.dispose]: hop[Symbol.dispose],
  };
  return link;
}
