// The checks of `bridge doctor` on the ports and addresses by which a phone reaches the bridge.
import { portsOf } from "../../daemon/addresses.ts";
import type { Status } from "../../daemon/admin/api.ts";
import { isLoopback } from "../../net/interfaces.ts";
import { requireFree } from "../../net/port.ts";
import { namesProxy } from "../../runtime/proxy/settings.ts";
import { messageOf } from "../../runtime/text.ts";
import { failed, type Finding, ok, skipped, warning } from "./finding.ts";
import { probeAddress, type ProbeStep } from "./probe_address.ts";

export async function checkFreePorts(flags: Parameters<typeof portsOf>[0]): Promise<Finding> {
  for (const port of portsOf(flags)) {
    try {
      await requireFree(port);
    } catch (error) {
      const advice = `Stop the program that has it, or change ${port.flag ?? "--host or --port"}. ` +
        "If that is a bridge, give its --data-dir.";
      return failed(`Port ${port.port} cannot be opened.`, advice, messageOf(error));
    }
  }
  return ok(`Ports ${flags.port} and ${flags.localPort} are free.`);
}

export async function checkLocalPort(status: Status): Promise<Finding> {
  const probe = await probeAddress(new URL(`http://127.0.0.1:${status.localPort}`), status);
  if (!probe.failedAt) return ok(`The bridge has port ${status.port} for TLS, and answers on ${status.localPort}.`);
  const advice = "Restart it, with another --local-port if that does not help.";
  return failed(`The bridge does not answer on its local port, ${status.localPort}.`, advice, probe.cause);
}

export async function checkLanUrl(lanUrl: string, status: Status): Promise<Finding> {
  const probe = await probeAddress(new URL(lanUrl), status, { isDirectOnly: true });
  if (probe.failedAt === "certificate" || (!probe.failedAt && !probe.servesOwnKey)) {
    const advice = "Another program has that address, or inspects TLS. Stop it, or choose another --port.";
    return failed("The LAN address serves another key than the pinned one.", advice, lanUrl);
  }
  if (probe.failedAt) {
    const advice = `Let the bridge through this computer's firewall on port ${status.port}, and check --host.`;
    return failed("The LAN address does not lead to the bridge.", advice, probe.cause);
  }
  if (isLoopback(new URL(lanUrl)) && status.url === lanUrl) {
    const advice = "Join a network, leave out --host, or give --tunnel or --public-url.";
    return warning("The pin is right, but only this computer can reach the advertised address.", advice, lanUrl);
  }
  return ok("The LAN address serves the pinned key, and takes a WebSocket.", lanUrl);
}

export async function checkPublicUrl(publicUrl: string | undefined, status: Status): Promise<Finding> {
  const { tunnel } = status;
  if (tunnel?.connected === false) {
    const advice = `Mend what \`bridge status\` says of the tunnel. The bridge keeps trying ${tunnel.program}.`;
    return failed(`The ${tunnel.program} tunnel is down.`, advice, tunnel.error);
  }
  if (!publicUrl) return skipped("There is no --tunnel or --public-url.");
  const probe = await probeAddress(new URL(publicUrl), status);
  if (probe.failedAt && namesProxy(probe.cause)) {
    const summary = "The public address cannot be reached from this computer, directly or through the proxy.";
    return failed(summary, `${publicFailure("connect", status)[1]} Check HTTPS_PROXY or ALL_PROXY too.`, probe.cause);
  }
  if (probe.failedAt) return failed(...publicFailure(probe.failedAt, status), probe.cause);
  const serves = probe.servesOwnKey ? "serves the pinned key" : "has a trusted certificate";
  return ok(`The public address ${serves}, and takes a WebSocket.`, publicUrl);
}

function publicFailure(step: ProbeStep, { localPort, tunnel }: Status): [summary: string, advice: string] {
  const pointIt = `Point its root at http://127.0.0.1:${localPort}, with no login page in front.`;
  const failures: Record<ProbeStep, [string, string]> = {
    connect: [
      "The public address cannot be reached from this computer.",
      tunnel
        ? "A new name can take minutes to resolve. If it stays so, restart the bridge."
        : "Check its name, and that the proxy runs or the port is forwarded.",
    ],
    certificate: [
      "The public address has neither the pinned key nor a trusted certificate.",
      "Give the proxy a public certificate for that name. If phones trust a private CA, name it in DENO_CERT.",
    ],
    http: ["The public address answers, but does not lead to a bridge.", pointIt],
    upgrade: [
      "The public address passes requests, but no WebSocket.",
      "Turn WebSockets on in the proxy: it has to pass the Upgrade and Connection headers for /phone.",
    ],
    identity: ["The public address leads to another bridge.", pointIt],
  };
  return failures[step];
}
