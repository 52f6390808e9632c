// Judges whether a tunnel works, by asking its program and by visiting the bridge at the public address. A restart
// costs a quick tunnel its address, and so all its pairings. So nothing counts against one that this computer's own
// network could explain.
import { trustDenoCert } from "../../runtime/workarounds/deno_cert.ts";
import { dialUrl } from "../dial.ts";
import { getJson } from "../get_json.ts";
import { PROGRAMS, type TunnelProgram } from "./programs.ts";
import type { Fault } from "./watch.ts";

/** Checks in a row. A tunnel service can have a bad few minutes, after which the old address works again. */
const RESTART_AFTER = { usually: 4, ifServiceMayRecover: 10 };

/** What one run of the program has said so far. */
export interface RunState {
  /** The public address, once the program has connected. */
  url: URL | undefined;
  /** Where the program answers on loopback whether it has a connection. */
  readyUrl: URL | undefined;
  /** It has said that it waits for the user or for the network. */
  isWaiting: boolean;
}

export class TunnelHealth {
  readonly #name: TunnelProgram;
  readonly #ca: string | undefined;
  /** A failed visit means something only here. This computer may be unable to reach an address that phones can. */
  #visitedOrigin: string | undefined;
  #wasRestartedSinceVisit = false;

  constructor(name: TunnelProgram, ca: string | undefined) {
    this.#ca = ca;
    this.#name = name;
  }

  /** Undefined if nothing speaks against the tunnel. */
  async check({ url, readyUrl, isWaiting }: RunState, signal: AbortSignal): Promise<Fault | undefined> {
    const name = this.#name;
    // The system still accepts connections for a program that hangs. If none can be made, the fault is the bridge's.
    const ready = readyUrl && await ask(readyUrl, signal);
    if (ready === "silent") return { cause: `${name} does not answer.`, restartAfter: RESTART_AFTER.usually };
    if (isWaiting) return undefined;
    // It retries by itself, and keeps its address if that succeeds.
    if (Object(ready).status === 503) return { cause: `${name} has no connection.`, restartAfter: Infinity };
    if (!url) return { cause: `${name} runs, but opens no tunnel.`, restartAfter: RESTART_AFTER.usually };
    return await this.#visit(url, signal);
  }

  noteRestart(): void {
    this.#wasRestartedSinceVisit = true;
  }

  /** With MagicDNS a visit goes straight to this computer's Tailscale, so it notices a hang but not being offline. */
  async #visit(url: URL, signal: AbortSignal): Promise<Fault | undefined> {
    const answer = await ask(new URL("/phone/health", url), signal, this.#ca);
    if (typeof answer === "object" && Object(answer.json).protocolVersion !== undefined) {
      [this.#visitedOrigin, this.#wasRestartedSinceVisit] = [url.origin, false];
      return undefined;
    }
    const { keepsAddress } = PROGRAMS[this.#name];
    // A rate limit or a login page is no sign of a hang either.
    const isTunnelsFault = typeof answer === "object" ? answer.status >= 500 : answer === "silent" || keepsAddress;
    if (!isTunnelsFault || this.#visitedOrigin !== url.origin) return undefined;
    const how = typeof answer === "object" ? `HTTP ${answer.status}` : "no answer";
    const cause = `${this.#name} runs, but ${url.origin} no longer leads this computer to the bridge (${how}).`;
    // A restart has not helped, so phones may well get through, and more restarts would only drop them.
    if (answer === "unreachable" && this.#wasRestartedSinceVisit) return { cause, restartAfter: Infinity };
    return { cause, restartAfter: keepsAddress ? RESTART_AFTER.usually : RESTART_AFTER.ifServiceMayRecover };
  }
}

/**
 * One GET, never through a proxy, whose failure would be taken for the tunnel's. `silent` means that the connection was
 * made, and its certificate accepted, but that no answer came.
 */
async function ask(url: URL, signal: AbortSignal, ca?: string) {
  const open = async () => await dialUrl(url, { trust: ca ? { ca } : await trustDenoCert(), signal });
  const socket = await open().catch(() => undefined);
  return socket ? await getJson(socket, url, signal).catch(() => "silent" as const) : "unreachable";
}
