// The tunnel programs that can give the bridge a public address: how each is started, and what its output means.
//
// The flags and patterns come from the programs' source, and a few from copies of it at unknown versions:
// - tailscale/tailscale, in cmd/tailscale/cli: serve_v2.go (dfb3847, 005a356), serve_legacy.go (005a356), funnel.go
//   (0305610) and diag.go (0267fe8).
// - cloudflare/cloudflared: cmd/cloudflared/tunnel/quick_tunnel.go (022b542) and cmd.go (7607ead),
//   config/configuration.go (03129bd), supervisor/tunnel.go (095e37c), metrics/metrics.go and readiness.go (04b1e4f).
// What the two services answer, and TAILSCALE_BE_CLI for the closed macOS app, come from other projects' reports.

export const TUNNEL_PROGRAMS = ["tailscale", "cloudflared"] as const;
export type TunnelProgram = typeof TUNNEL_PROGRAMS[number];

export type Env = Record<string, string>;

/**
 * Each pattern is matched against one line of output, without its colour codes and timestamp. Patterns for lines after
 * which the program keeps running are anchored at the start, since the rest of a line can quote a request from anyone
 * on the internet.
 */
interface Program {
  install: string;
  /** Where it is if it is not on PATH. */
  fallbackPath?: Partial<Record<typeof Deno.build.os, string>>;
  args(target: string): string[];
  env(env: Env): Env;
  /** Captures the public address, which is used only once a line has matched `up`. */
  address: RegExp;
  up: RegExp;
  /** Whether the address is the same after a restart. */
  keepsAddress: boolean;
  /** Captures the host and port at which `/ready` answers 200 while the program has a connection, and else 503. */
  readyAt?: RegExp;
  /** The line by which the program says that it has no connection and is retrying by itself. */
  down?: { line: RegExp; advice: string };
  /** The line by which the tunnel service says that it does not know this tunnel. The program would retry for ever. */
  refused?: RegExp;
  /** What the user has to do about a line. */
  advise(line: string, target: string): string | undefined;
  /** The line which shows that the user has done what the program was waiting for. */
  adviceFollowed?: RegExp;
  /** A warning that is logged when the first address is known. */
  caution?: string;
}

const UNKNOWN_FLAG = /^(Incorrect Usage\W+)?flag provided but not defined/;
const NO_PROXY_SUPPORT = "It ignores HTTPS_PROXY: behind a proxy, use that proxy's TUN mode, or `bridge join` a relay.";

export const PROGRAMS: Record<TunnelProgram, Program> = {
  tailscale: {
    install: "Install it from https://tailscale.com/download",
    fallbackPath: { darwin: "/Applications/Tailscale.app/Contents/MacOS/Tailscale" },
    // Without --bg, the daemon drops this Funnel when the process ends in any way, and refuses a port that is taken.
    // No other port is tried then: phones would lose an address that depends on what else runs.
    args: (target) => ["funnel", "--https=443", target],
    // Outside a terminal, as under launchd, the macOS app otherwise opens its window.
    env: (env) => ({ ...env, TAILSCALE_BE_CLI: "1" }),
    address: /^(https:\/\/[\w.:-]+)\/$/,
    up: /^Press Ctrl\+C to exit/,
    keepsAddress: true,
    adviceFollowed: /^Success\.$/,
    advise(line, target) {
      if (/^https:\/\/\S+$/.test(line)) return `Funnel is not enabled for this computer. Enable it at ${line}`;
      if (/^Funnel not available|is not allowed for funnel/.test(line)) {
        return `Change your tailnet's settings: ${line}`;
      }
      if (/^(Logged out|Tailscale is stopped)/.test(line)) {
        return `${line} Connect in its app, or run \`tailscale up\`.`;
      }
      if (/^Machine is not yet/.test(line)) return "Approve this computer in Tailscale's admin console.";
      if (/Access denied/.test(line)) {
        return "Tailscale does not let this user open a Funnel. Run `sudo tailscale set --operator=$USER` once.";
      }
      if (/failed to connect to local tailscale/i.test(line)) {
        return "Tailscale is not running. Open its app, or run `sudo systemctl start tailscaled`.";
      }
      if (/(configuration|foreground|listener) already exists/.test(line)) {
        return "Tailscale already serves something on port 443. Stop that, or run " +
          `\`tailscale funnel --bg --https=8443 ${target}\` and pass its address as --public-url instead of --tunnel.`;
      }
      if (UNKNOWN_FLAG.test(line)) return `Update Tailscale: ${line}`;
    },
  },

  cloudflared: {
    install: "Install it with `brew install cloudflared`, or from https://github.com/cloudflare/cloudflared/releases",
    args: (target) => [
      "tunnel",
      // The ingress rules of a config.yml would win over --url.
      `--config=${Deno.build.os === "windows" ? "NUL" : "/dev/null"}`,
      // An update restarts it, under a new address.
      "--no-autoupdate",
      // A build for containers listens on all interfaces.
      "--metrics=127.0.0.1:0",
      // It would wait 30 s for open WebSockets.
      "--grace-period=1s",
      // Some versions hold a quick tunnel to QUIC, which fails where UDP is blocked.
      "--protocol=auto",
      `--url=${target}`,
    ],
    // cloudflared reads these variables as flags. TUNNEL_NAME, for one, would make a tunnel in the user's account.
    env: (env) => Object.fromEntries(Object.entries(env).filter(([name]) => !/^TUNNEL_/i.test(name))),
    address: /^INF \| (https:\/\/[\w.:-]+) \|$/,
    up: /^INF (Registered tunnel connection|Connection \S+ registered)/,
    keepsAddress: false,
    readyAt: /^INF Starting metrics server on (127\.0\.0\.1:\d+)\/metrics$/,
    down: {
      line: /^\w+ (Retrying connection|Connection terminated|Lost connection|Unregistered tunnel connection)/,
      advice: "cloudflared has no connection, and keeps trying. Check the network, and that it lets port 7844 out. " +
        NO_PROXY_SUPPORT,
    },
    refused: /^\w+ Register tunnel error from server side .*Unauthorized/,
    advise(line) {
      if (/^failed to request quick Tunnel/.test(line)) {
        return `cloudflared cannot reach Cloudflare. Check the network. ${NO_PROXY_SUPPORT}`;
      }
      if (/^(failed to (unmarshal|parse) quick Tunnel|quick tunnel provisioning failed)/.test(line)) {
        return "Cloudflare gave no quick tunnel, as when it is asked too often. Wait, or use a named tunnel.";
      }
      if (UNKNOWN_FLAG.test(line)) return `Update cloudflared: ${line}`;
    },
    caution: "This address changes each time cloudflared starts, and phones paired through it must then pair again. " +
      "For one that lasts, use --tunnel tailscale, or a named tunnel with --public-url.",
  },
};
