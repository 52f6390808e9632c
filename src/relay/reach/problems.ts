// Why phones cannot reach a computer through its relay: each step that can fail, with its fix.
import { type Problem, WRONG_CLOCK } from "../../runtime/problem.ts";
import { ProxyError } from "../../runtime/proxy/settings.ts";
import { messageOf } from "../../runtime/text.ts";

export const CONNECTING: Problem = { summary: "Connecting to the relay.", advice: "", isPending: true };
export const VISITING: Problem = { summary: "Trying the address.", advice: "", isPending: true };

export const REVOKED: Problem = {
  summary: "The relay does not accept this join link: it was revoked, or is mistyped.",
  advice: "Run `bridge relay issue-connector` on the server, and `bridge join` with its new link. With the same " +
    "--label the address stays, and no phone has to pair again.",
};
export const REPLACED: Problem = {
  summary: "Another computer has joined the relay with the same link.",
  advice: "Give each computer a link of its own, and run `bridge join` again.",
};
export const NO_DOMAIN: Problem = {
  summary: "The server at the relay's address does not take computers.",
  advice:
    "Run `bridge relay serve` there with that name as --domain. A proxy in front of it has to pass TLS on unopened.",
};
export const OTHER_KEY: Problem = {
  summary: "ANOTHER KEY ANSWERS AT THIS COMPUTER'S ADDRESS. Someone may be posing as it.",
  advice: "Do not use that address. Check its DNS records and the relay's server, and whether a proxy opens TLS. " +
    "If neither explains it, run `bridge leave`, and revoke the devices that have used the address.",
};
const PROXY_FAILS: Problem = {
  summary: "The relay cannot be reached through the proxy.",
  advice: "Check HTTPS_PROXY or ALL_PROXY, and that the proxy and the relay run. To go without the proxy, put the " +
    "relay's name in NO_PROXY.",
};
const RELAY_DOWN: Problem = {
  summary: "The relay cannot be reached.",
  advice: "Check this computer's network, that `bridge relay serve` runs, and that the server's firewall lets its " +
    "port through.",
};

/** An error that names its own step. */
export class ProblemError extends Error {
  constructor(readonly problem: Problem) {
    super(problem.summary);
  }
}

/** `cause` is the code with which the relay's certificate was refused. */
export function untrustedRelay(cause: string): Problem {
  if (/EXPIRED|NOT_YET_VALID/.test(cause)) {
    return {
      ...WRONG_CLOCK,
      advice: `${WRONG_CLOCK.advice} If it is right, renew the relay's certificate.`,
      detail: cause,
    };
  }
  return {
    summary: "The relay has neither the key in the join link nor a trusted certificate.",
    advice: "Check that its name leads to the relay's server. If the relay was set up anew, join with a new link.",
    detail: cause,
  };
}

/** For a failed connection to the relay's own name. */
export function linkProblem(error: unknown, { host }: URL): Problem {
  if (error instanceof ProblemError) return error.problem;
  const detail = `${host}: ${causeOf(error)}`;
  if (error instanceof ProxyError) return { ...PROXY_FAILS, detail };
  // The server refuses the name, or speaks no TLS.
  if (/Unrecogni[sz]edName|InvalidContentType|wrong version/i.test(detail)) return { ...NO_DOMAIN, detail };
  if (!isDnsError(error)) return { ...RELAY_DOWN, detail };
  const advice = "Check this computer's network, and that a DNS record points the name at the relay's server.";
  return { summary: "The relay's name cannot be found in DNS.", advice, detail };
}

/** For a failed connection to the computer's own address, while its link to the relay is up. */
export function visitProblem(error: unknown, { host }: URL): Problem {
  const detail = `${host}: ${causeOf(error)}`;
  if (error instanceof ProxyError) return { ...PROXY_FAILS, detail };
  if (isDnsError(error)) {
    const advice = "Add a wildcard record (*.NAME) for the relay's server. A new record can take minutes to be seen.";
    return { summary: "The relay's name is in DNS, but this computer's name below it is not.", advice, detail };
  }
  return {
    summary: "A connection to this computer's address does not arrive.",
    advice: "Check that the wildcard DNS record points at the relay. A proxy in front of the relay has to pass on " +
      "the names below its domain, and connections without a name.",
    detail,
  };
}

function isDnsError(error: unknown): boolean {
  return Object(error).syscall === "getaddrinfo";
}

function causeOf(error: unknown): string {
  return Object(error).name === "AbortError" ? "no answer in time" : messageOf(error);
}
