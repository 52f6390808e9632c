// A plain TCP load balancer, to put in front of the nodes of a relay cluster in tests.
import { pipeBothWays, startTcpHop } from "../net/tcp_hop.ts";

/** Each connection goes to the next of `ports`, whether or not anything listens there. */
export function startBalancer(ports) {
  let turn = 0;
  return startTcpHop(() => ports[turn++ % ports.length], pipeBothWays);
}
