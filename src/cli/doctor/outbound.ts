// The checks of `bridge doctor` on the connections that the bridge opens to the relay and to push services.
import type { ReachReport, Status } from "../../daemon/admin/api.ts";
import type { Probe } from "../../push/pusher.ts";
import { namesProxy } from "../../runtime/proxy/settings.ts";
import { failed, type Finding, ok, skipped, warning } from "./finding.ts";

const SERVICES: Record<Probe["service"], { name: string; advice: string }> = {
  apns: { name: "APNs", advice: "Check the network, the clock, and --apns-key with its key id and team id." },
  relay: { name: "the push relay", advice: "Check the network and --push-relay-url, or try again later." },
  web: { name: "a browser's push service", advice: "Check the network, or set HTTPS_PROXY for `serve`." },
};

const CHECK_PROXY = "Check HTTPS_PROXY or ALL_PROXY of `serve`, and that the proxy runs and can reach that server. " +
  "To go without the proxy, put the server's name in NO_PROXY.";

export function checkRelay({ relay, paused }: Status, answers: boolean): Finding {
  if (!relay) return skipped("There is no --relay-url.");
  if (paused) return skipped("Connections are paused.");
  if (relay.connected) {
    if (answers) return ok("The relay has let this desktop in, and answers a ping.", relay.url);
    const advice = "Check the network and the relay. The bridge dials again by itself.";
    return failed("The link to the relay is open, but a ping gets no answer.", advice, relay.url);
  }
  if (namesProxy(relay.error)) {
    return failed("The relay cannot be reached through the proxy.", CHECK_PROXY, relay.error);
  }
  if (!relay.stopped) {
    const advice = "Check --relay-url, --relay-ca and the token, and that the relay runs and gets WebSockets.";
    return failed("There is no link to the relay.", advice, relay.error);
  }
  const advice = "Check the token, and that no other desktop has this --relay-device-id. Then restart the bridge.";
  return failed("The relay has turned this desktop away.", advice, relay.error);
}

export function checkReach(report: ReachReport | null | undefined, relayLacksCertificate: boolean): Finding {
  if (!report) return skipped("The bridge has not joined a relay.");
  const { status: { url, ready }, problem, accountUrl } = report;
  if (!problem && relayLacksCertificate) {
    const advice =
      "Its log says why. The DSH Remote app needs one, and so does the web app to say that this computer is off.";
    return warning("The address works, but the relay has no trusted certificate for its own name.", advice, url);
  }
  if (!problem) {
    const summary = "The address at the relay leads to this computer's key, and has a trusted certificate.";
    return ok(summary, `${url}, by the ACME account ${accountUrl}`);
  }
  if (problem.isPending) return warning(problem.summary, "Run this again in a minute.", url);
  return (ready ? warning : failed)(problem.summary, problem.advice, problem.detail ?? url);
}

export function checkPush({ push }: Status, probes: Probe[]): Finding {
  if (push.provider === "none") return skipped("It is off, by --no-push.");
  const bad = probes.find(({ cause }) => cause !== undefined);
  if (bad) {
    const { name, advice } = SERVICES[bad.service];
    return failed(`A trial with ${name} fails.`, namesProxy(bad.cause) ? CHECK_PROXY : advice, bad.cause);
  }
  if (push.lastFailure && push.lastFailure.at > (push.lastSentAt ?? 0)) {
    return warning("The last notification was not sent.", "Run `bridge push test`.", push.lastFailure.message);
  }
  if (probes.length === 0) return skipped("No phone has asked for notifications, so no service is contacted.");
  const names = new Set(probes.map(({ service }) => SERVICES[service].name));
  return ok(`A trial passes with ${[...names].join(" and ")}. \`bridge push test\` sends a real notification.`);
}
