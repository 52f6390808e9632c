import { pipeBothWays, startTcpHop } from "../net/tcp_hop.ts";

/** A plain TCP load balancer: each connection goes to the next of `ports`, whether or not that is alive. */
export function startBalancer(ports) {
  let turn = 0;
  return startTcpHop(() => ports[turn++ % ports.length], pipeBothWays);
}
