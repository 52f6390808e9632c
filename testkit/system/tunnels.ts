// Stand-ins for `tailscale` and `cloudflared`. Their flags, streams and texts are those of the real programs' source,
// which src/net/tunnel/programs.ts names. Their addresses are on loopback, so that nothing is ever looked up.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { tempDir } from "../bridge/cli.ts";
import { Inbox } from "../inbox.ts";

export const ENABLE_LINK = "https://login.tailscale.com/f/funnel?node=nStandIn11CNTRL";

const logged = (...lines) => lines.map((line) => `2030-01-01T00:00:00Z ${line}\n`).join("");
const EDGE = "connIndex=0 event=0 ip=192.0.2.1";
const RETRYING = `INF Retrying connection in up to 2s ${EDGE}`;
const REGISTERED = `INF Registered tunnel connection ${EDGE} location=ams01 protocol=quic`;
const REQUESTING = logged(
  "ERR Configuration file /dev/null was empty",
  "INF Thank you for trying Cloudflare Tunnel. … Terms of Use (https://www.cloudflare.com/website-terms/), …",
  "INF Requesting new quick Tunnel on trycloudflare.com...",
);
const created = (url) =>
  REQUESTING + logged(
    `INF +${"-".repeat(92)}+`,
    "INF |  Your quick Tunnel has been created! Visit it at (it may take some time to be reachable):  |",
    `INF |  ${url.padEnd(88)}  |`,
    `INF +${"-".repeat(92)}+`,
  );
const fails = (text) => () => ({ stderr: `${text}\n`, exit: 1 });
const notEnabled = `\nFunnel is not enabled on your tailnet.\nTo enable, visit:\n\n         ${ENABLE_LINK}\n\n`;

/** `flags` are some of the real command's flags. A scene is what the program prints in one case, and any exit code. */
const PROGRAMS = {
  tailscale: {
    command: "funnel",
    flags: ["bg", "set-path", "https", "tcp", "tls-terminated-tcp", "yes"],
    scenes: {
      up: (url) => ({
        stdout: `Available on the internet:\n\n${url}/\n|-- proxy http://127.0.0.1:3099\n\nPress Ctrl+C to exit.\n`,
      }),
      waitsForEnabling: () => ({ stdout: notEnabled }),
      enabled: () => ({ stdout: "Success.\n" }),
      notEnabled: () => ({ stdout: notEnabled, exit: 0 }),
      noHttps: fails("Funnel not available; HTTPS must be enabled. See https://tailscale.com/s/https."),
      loggedOut: fails("Logged out.\nLog in at: https://login.tailscale.com/a/secret"),
      stopped: fails("Tailscale is stopped."),
      notApproved: fails("Machine is not yet approved by tailnet admin."),
      noDaemon: fails("getting client status: failed to connect to local tailscaled; it doesn't appear to be running"),
      noApp: fails("getting client status: failed to connect to local Tailscale service; is Tailscale running?"),
      notOperator: fails(
        "sending serve config: Access denied: serve config denied\n\nUse 'sudo tailscale funnel …'.\n" +
          "To not require root, use 'sudo tailscale set --operator=$USER' once.",
      ),
      backgroundOn443: fails(
        "background configuration already exists, use `tailscale funnel --https=443 off` to remove the existing " +
          "configuration",
      ),
      foregroundOn443: fails("foreground already exists under this port"),
      listenerOn443: fails("sending serve config: updating config: listener already exists for port 443"),
      tooOld: fails("flag provided but not defined: -https"),
    },
  },
  cloudflared: {
    command: "tunnel",
    flags: ["config", "no-autoupdate", "metrics", "grace-period", "protocol", "url", "name", "hostname", "pidfile"],
    scenes: {
      up: (url) => ({ stderr: created(url) + logged(REGISTERED) }),
      created: (url) => ({ stderr: created(url) }),
      metrics: (port) => ({ stderr: logged(`INF Starting metrics server on 127.0.0.1:${port}/metrics`) }),
      registered: () => ({ stderr: logged(REGISTERED) }),
      lost: () => ({
        stderr: logged(`ERR Serve tunnel error error="timeout: no recent network activity" ${EDGE}`, RETRYING),
      }),
      refused: () => ({
        stderr: logged(`ERR Register tunnel error from server side error="Unauthorized: Tunnel not found"`, RETRYING),
      }),
      requestFailed: (path) => ({ stderr: logged(`ERR Request failed error="context canceled" dest=${path}`) }),
      offline: fails(
        `${REQUESTING}failed to request quick Tunnel: Post "https://api.trycloudflare.com/tunnel": dial tcp: ` +
          "lookup api.trycloudflare.com: no such host",
      ),
      throttled: fails(`${REQUESTING}failed to unmarshal quick Tunnel: invalid character 'e' looking for beginning`),
    },
  },
};

/** `env` has a PATH on which the stand-in is the only tunnel program. `next()` is the next process that is started. */
export async function standInTunnel(name) {
  const dir = tempDir();
  const runs = new Inbox();
  const sockets = [];
  const server = createServer((socket) => {
    sockets.push(socket);
    controlProcess(socket, PROGRAMS[name], runs);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const quote = (word) => `'${String(word).replaceAll("'", `'\\''`)}'`;
  const script = join(import.meta.dirname, "tunnel_process.ts");
  const command = [Deno.execPath(), "run", "-A", "--no-config", script, server.address().port].map(quote).join(" ");
  const [path, cache] = [join(dir.path, name), quote(join(dir.path, "cache"))];
  // A shell wrapper that does not `exec`, like the one that Tailscale's macOS app installs.
  writeFileSync(path, `#!/bin/sh\ntrap : INT\nDENO_NO_UPDATE_CHECK=1 DENO_DIR=${cache} ${command} "$@"\n`, {
    mode: 0o755,
  });
  return {
    path,
    env: { PATH: dir.path },
    runs: runs.all,
    next: () => runs.take(() => true, `a start of ${name}`),
    async [Symbol.asyncDispose]() {
      for (const socket of sockets) socket.destroy();
      await once(server.close(), "close");
      dir[Symbol.dispose]();
    },
  };
}

async function controlProcess(socket, { command, flags, scenes }, runs) {
  const received = new Inbox();
  const send = (order) => socket.write(`${JSON.stringify(order)}\n`);
  const run = {
    signals: [],
    /** Set it to imitate a program that hangs when it is asked to stop. */
    ignoresSignals: false,
    /** Resolves when the process is gone. */
    gone: new Promise((resolve) => socket.on("close", resolve)),
    async print(stream, text, times) {
      send({ stream, text, times });
      await received.take(({ printed }) => printed);
    },
    exit: (exit) => send({ exit }),
    async play(scene, ...args) {
      const { exit, ...output } = scenes[scene](...args);
      for (const [stream, text] of Object.entries(output)) await run.print(stream, text);
      if (exit !== undefined) run.exit(exit);
    },
  };
  createInterface({ input: socket }).on("error", () => {}).on("line", (line) => {
    const message = JSON.parse(line);
    received.put(message);
    if (!message.signal) return;
    run.signals.push(message.signal);
    if (!run.ignoresSignals) run.exit(0);
  });
  socket.on("error", () => {});
  const { args, env } = await received.take(({ args }) => args);
  const unknown = args.map((arg) => /^--?([^=]+)/.exec(arg)?.[1]).find((flag) => flag && !flags.includes(flag));
  if (args[0] !== command || unknown) {
    await run.print("stderr", `flag provided but not defined: -${unknown}\n`);
    return run.exit(2);
  }
  runs.put(Object.assign(run, { args, env }));
}
