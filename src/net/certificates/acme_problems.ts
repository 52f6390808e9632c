// Turns a certificate authority's error into the step that failed and its fix. The tests' authority, Pebble, has no
// rate limits, so those answers have only been simulated.
import { type Problem, WRONG_CLOCK } from "../../runtime/problem.ts";

const DNS: Problem = {
  summary: "The certificate authority cannot find the name in DNS.",
  advice: "Point both the relay's name and a wildcard record below it (*.NAME) at the relay's server.",
};
const PORT_80: Problem = {
  summary: "The certificate authority cannot reach the relay's port 80.",
  advice: "Open port 80 in the server's firewall and in its provider's, and check the addresses in DNS, IPv6 too.",
};
const OTHER_SERVER: Problem = {
  summary: "The certificate authority got a wrong answer from port 80.",
  advice: "Check that DNS points at the relay's server. A web server on port 80 has to pass " +
    "/.well-known/acme-challenge/ on to the relay's --http-port.",
};

const BY_TYPE = new Map<string, Problem>(Object.entries({
  dns: DNS,
  connection: PORT_80,
  incorrectResponse: OTHER_SERVER,
  clock: WRONG_CLOCK,
  rateLimited: {
    summary: "The certificate authority's rate limit has been reached.",
    advice: "Wait: the order is placed again when it allows.",
  },
  busy: { summary: "The certificate authority is slow to finish the order.", advice: "Wait: it is asked again." },
  interrupted: {
    summary: "The last order of a certificate did not finish here: it was cut short, or another node has it.",
    advice: "Wait. On a computer, `bridge join` with the same link tries again at once.",
  },
  caa: {
    summary: "A CAA record in DNS forbids this certificate.",
    advice: "Allow this certificate authority in that record, and this account if it names accounts.",
  },
  unreachable: {
    summary: "The certificate authority cannot be reached.",
    advice: "Check the network, HTTPS_PROXY or ALL_PROXY, and --acme-url.",
  },
  local: {
    summary: "The certificate cannot be stored or used.",
    advice: "Check the disk of the data directory, or a relay's Redis.",
  },
}));

/** `type` is that of an `AcmeError`, or `clock`, `interrupted` or `local` for a fault on our side. */
export function acmeProblem({ type, detail }: { type: string; detail: string }): Problem {
  if (type === "unreachable" && /expired|not ?valid ?yet/i.test(detail)) return { ...WRONG_CLOCK, detail };
  // Some authorities give a name that does not resolve as a failed connection.
  if (type === "connection" && /could not resolve/i.test(detail)) return { ...DNS, detail };
  const refused = {
    summary: "The certificate authority refuses the order.",
    advice: "Mend what it says, or choose another with --acme-url.",
  };
  return { ...BY_TYPE.get(type) ?? refused, detail };
}
