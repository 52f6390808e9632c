// The two ways from a phone to a computer that the benchmarks of passing TLS through compare, and a light computer.
import assert from "node:assert/strict";
import { ReachLink } from "../src/relay/reach/link.ts";
import { parseJoinUrl } from "../src/relay/reach/wire.ts";
import { systemClock as clock } from "../src/runtime/clock.ts";
import { DOMAIN } from "../testkit/bridge/reach_lab.ts";
import { startNginx } from "../testkit/system/nginx.ts";

/** Only a certificate authority would look at it. */
const ACCOUNT = "A".repeat(43);

/**
 * Like the relay, it picks the computer by the name in the ClientHello, and reads up to 64 KiB at a time. Each stream
 * keeps its buffers, so a smaller `buffer` costs nginx speed and saves it memory.
 */
export async function startStreamProxy(parts, computerPort, { buffer = "64k", connections } = {}) {
  const stream = (port) => `
    map $ssl_preread_server_name $computer { hostnames; *.${DOMAIN} 127.0.0.1:${computerPort}; }
    server { listen 127.0.0.1:${port}; ssl_preread on; proxy_pass $computer; proxy_buffer_size ${buffer}; }`;
  return parts.use(await startNginx((port) => ({ stream: stream(port) }), { connections }));
}

export const portOf = (url) => Number(new URL(url).port);

export const addressAt = (port, label) => `https://${label}.${DOMAIN}:${port}`;

/** A computer that is no more than its link. Resolves once the relay has welcomed it. */
export async function linkComputer(parts, joinUrl, onStream) {
  const changed = Promise.withResolvers();
  const link = new ReachLink({
    join: parseJoinUrl(joinUrl),
    account: ACCOUNT,
    onStream,
    onChange: changed.resolve,
    clock,
  });
  parts.defer(() => link.stop());
  link.start();
  await changed.promise;
  assert.equal(link.problem, undefined);
}
