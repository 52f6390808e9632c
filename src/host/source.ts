// Makes connections to DSH: finds or starts it, logs in, and picks the adapter for its API. It also keeps the login
// saved and renewed.
import { type Cancel, type Clock, DAY, MINUTE } from "../runtime/clock.ts";
import type { Log } from "../runtime/log.ts";
import type { Problem } from "../runtime/problem.ts";
import { messageOf } from "../runtime/text.ts";
import type { Host } from "./host.ts";
import type { Launcher } from "./launch/launcher.ts";
import { Obstacle } from "./launch/obstacles.ts";
import { type Cookie, type DshAddress, isAccepted, probeApi, redeem, urlOf } from "./login.ts";
import { ProxyApiHost } from "./proxy_api/adapter.ts";
import { RemoteApiHost } from "./remote_api/adapter.ts";

/**
 * How often to check whether the daily renewal is due. A timer of a whole day would stand still while a laptop sleeps.
 */
const CHECK_EVERY_MS = 60 * MINUTE;
const WARN_AHEAD_MS = 10 * DAY;
/** Someone who stops their own DSH is often about to start it again, and must not find ours in its place. */
const RESTART_GRACE_MS = MINUTE;

const WHAT_TO_PASTE =
  "Run `bridge attach 'URL'` with the whole URL that `dsh web` printed at its latest start, token and all.";

/** The DSH that the bridge uses, and its login there. */
export type DshLogin = DshAddress & { cookie?: Cookie | undefined };

export interface SourceStatus {
  /** Without the token. */
  url: string;
  /** Set if the bridge started this DSH. */
  pid?: number;
  loginExpiresAt?: number;
  warning?: string;
  /** Why the bridge cannot start DSH, if it knows. */
  problem?: Problem;
}

/** Where connections to DSH come from. */
export interface HostSource extends Disposable {
  connect(signal: AbortSignal): Promise<Host>;
  /** Makes later connections go to `address`. If it does not let the bridge in, nothing changes. */
  attach(address: DshAddress): Promise<void>;
  /** The URL of DSH's web page. It holds the token, so it is only for a browser. */
  pageUrl(): string;
  status(): SourceStatus;
}

interface SourceOptions {
  login: DshLogin;
  save(login: DshLogin): Promise<void>;
  /** Where else to look before starting a DSH. */
  usualOrigin?: string | undefined;
  /** Without it the bridge only waits for DSH. */
  launcher?: Launcher | undefined;
  /** The bridge waits for the DSH of `login`, and asks the launcher only whether an earlier bridge started that. */
  onlyWaits?: boolean;
  clock: Clock;
  log: Log;
}

export class DshSource implements HostSource {
  readonly #options: SourceOptions;
  #login: DshLogin;
  #pid: number | undefined;
  #problem: Problem | undefined;
  #renewedAt = -Infinity;
  /** When the connection to a DSH that somebody else started was lost. */
  #lostAt = -Infinity;
  #cancelCheck: Cancel | undefined;

  constructor(options: SourceOptions) {
    this.#options = options;
    this.#login = options.login;
    this.#scheduleCheck();
  }

  async connect(signal: AbortSignal): Promise<Host> {
    const { clock, launcher, onlyWaits } = this.#options;
    const before = this.#login;
    const address = launcher && !onlyWaits ? await this.#findOrExplain(launcher, signal) : before;
    const { api, login } = await this.#authenticate(
      address,
      "DSH asks for a login, and the bridge has none that it takes.",
    );
    if (onlyWaits) this.#pid = await launcher?.ownPidAt(address.origin).catch(() => undefined);
    signal.throwIfAborted();
    if (this.#login === before) await this.#useAndSave(login);

    const { origin } = login;
    const host = api === "proxy"
      ? new ProxyApiHost(origin, clock, signal)
      : new RemoteApiHost({ origin, cookie: () => this.#login.cookie?.value }, clock, signal);
    await host.open().catch((error) => {
      host.close();
      throw error;
    });
    if (this.#pid === undefined) host.closed.then(() => signal.aborted || (this.#lostAt = clock.now()));
    this.#warn();
    return host;
  }

  async attach(address: DshAddress): Promise<void> {
    const refusal = address.token ? "DSH does not take this token: each start has a new one." : "DSH asks for a login.";
    const { login } = await this.#authenticate(address, refusal, { mustRedeem: address.token !== undefined });
    await this.#options.save(login);
    this.#login = login;
  }

  pageUrl(): string {
    return urlOf(this.#login);
  }

  status(): SourceStatus {
    const { origin: url, cookie } = this.#login;
    const isExpiring = cookie && !this.#login.token &&
      cookie.expiresAt - this.#options.clock.now() < WARN_AHEAD_MS;
    const day = cookie && new Date(cookie.expiresAt).toISOString().slice(0, 10);
    return {
      url,
      ...this.#pid !== undefined && { pid: this.#pid },
      ...this.#problem && { problem: this.#problem },
      ...cookie && { loginExpiresAt: cookie.expiresAt },
      ...isExpiring && { warning: `The login to DSH ends on ${day}, and the bridge cannot renew it. ${WHAT_TO_PASTE}` },
    };
  }

  [Symbol.dispose](): void {
    this.#cancelCheck?.();
    this.#cancelCheck = undefined;
  }

  async #findOrExplain(launcher: Launcher, signal: AbortSignal): Promise<DshAddress> {
    try {
      const address = await this.#find(launcher, signal);
      this.#problem = undefined;
      return address;
    } catch (error) {
      this.#problem = error instanceof Obstacle ? error.problem : undefined;
      throw error;
    }
  }

  /** Looks for a running DSH in every place where one may be, and starts one only if there is none. */
  async #find(launcher: Launcher, signal: AbortSignal): Promise<DshAddress> {
    const { usualOrigin, clock } = this.#options;
    const answers = (origin: string) => probeApi(origin).then(() => true, () => false);
    const { origin } = this.#login;
    const own = await launcher.own();
    this.#pid = undefined;
    if (origin && origin !== own?.address?.origin && await answers(origin)) {
      // Our own DSH answers before it has printed its URL, and that line may also have been lost.
      if (origin === own?.origin) this.#pid = own.pid;
      return this.#login;
    }
    if (!own && usualOrigin && await answers(usualOrigin)) return { origin: usualOrigin };
    const other = own ? undefined : await launcher.other();
    if (other?.address && await answers(other.address.origin)) return other.address;
    if (other) {
      throw new Error(
        `A DSH is already running (pid ${other.pid}), so the bridge starts no other. ` +
          "Run `bridge attach 'URL'` with the URL that its `dsh web` printed, or quit it if it printed none.",
      );
    }
    if (clock.now() < this.#lostAt + RESTART_GRACE_MS) throw new Error("DSH stopped. Giving it a minute to come back.");
    if (!own) await launcher.start(signal);
    const { pid, address } = await launcher.ready(signal);
    this.#pid = pid;
    return address;
  }

  /**
   * Tries the token first, which gives a fresh cookie. If DSH refuses the token, it is forgotten and the saved cookie
   * is tried, unless `mustRedeem` is set.
   */
  async #authenticate(address: DshAddress, refusal: string, { mustRedeem = false } = {}) {
    const { origin } = address;
    const api = await probeApi(origin);
    if (api === "proxy") return { api, login: { origin } };
    const known = this.#login.origin === origin ? this.#login : undefined;
    const token = address.token ?? known?.token;
    const now = this.#options.clock.now();
    const cookie = await redeem({ origin, token }, now);
    if (cookie) {
      this.#renewedAt = now;
      return { api, login: { origin, token, cookie } };
    }
    if (!mustRedeem && await isAccepted(origin, known?.cookie)) {
      return { api, login: { origin, cookie: known?.cookie } };
    }
    throw new Error(`${refusal} ${WHAT_TO_PASTE}`);
  }

  /** A login that cannot be saved is still used until the bridge stops. */
  async #useAndSave(login: DshLogin): Promise<void> {
    this.#login = login;
    await this.#options.save(login).catch((error) => {
      this.#options.log.warn(`Cannot write the login to DSH: ${messageOf(error)}`);
    });
  }

  #scheduleCheck(): void {
    this.#cancelCheck = this.#options.clock.after(CHECK_EVERY_MS, () => {
      this.#scheduleCheck();
      this.#renewDaily().catch(() => {}); // DSH is down, and connecting again renews too
    });
  }

  async #renewDaily(): Promise<void> {
    const before = this.#login;
    const now = this.#options.clock.now();
    if (!before.cookie || now - this.#renewedAt < DAY) return;
    this.#renewedAt = now;
    const cookie = await redeem(before, now);
    if (cookie && this.#cancelCheck && this.#login === before) await this.#useAndSave({ ...before, cookie });
    this.#warn();
  }

  #warn(): void {
    const { warning } = this.status();
    if (warning) this.#options.log.warn(warning);
  }
}
