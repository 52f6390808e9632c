import { phoneAt } from "../bench/bridges.ts";
import { tempDir } from "../testkit/bridge/cli.ts";
import { startStack } from "../testkit/bridge/stack.ts";
import { openProxyDesktop } from "../testkit/dsh/desktop/proxy_api.ts";
import { relayCommands } from "../testkit/v1/relay_cli.ts";
import { call } from "../testkit/v2/phone.ts";
import { App } from "./app.ts";
import { startFaultLink } from "./fault_link.ts";
import { Ledger } from "./ledger.ts";
import { DESKTOP_ID, RemoteApp } from "./remote_app.ts";
import { truthOf } from "./truth.ts";
import { PATIENCE_MS, until } from "./waiting.ts";

const ALL_SCOPES = ["sessions.read", "prompt.send", "sessions.manage", "interactions.respond"];
const PHONES = {
  owner: { scopes: ALL_SCOPES },
  android: { scopes: ALL_SCOPES, rereads: true },
  viewer: { scopes: ["sessions.read"] },
  approver: { scopes: ["interactions.respond"] },
};

/** DSH, a bridge and four phones, each phone on a fault link of its own. */
export class World {
  /** By name. Each has its `link`. */
  phones = {};
  sessionIds = [];
  patienceMs = PATIENCE_MS;
  #parts;
  #relayedUrl;

  /**
   * `hasRelay` adds a relay and a phone of protocol v1 on it. With `isJoined` the four phones come through a relay that
   * the bridge has joined. `hasDshLink` puts a fault link between the bridge and DSH.
   */
  static async start(parts, { host, random, violation, hasRelay, isJoined, hasDshLink }) {
    const world = Object.assign(new World(), { random, violation, isRenumbered: host.front === "current" });
    world.#parts = parts;
    const bridgeEnv = hasRelay ? await world.#startRelay() : {};
    let dshUrl;
    if (hasDshLink) world.dshLink = parts.use(await startFaultLink(() => dshUrl));
    const route = hasDshLink ? (url) => world.dshLink.route(dshUrl = url) : undefined;
    const stack = world.stack = parts.use(await startStack({ host, bridgeEnv, route }));
    await stack.socket.drop();
    world.ledger = new Ledger(stack, violation);
    await world.openDesktop();
    world.identity = await stack.cli.json("status");
    if (isJoined) await world.#joinRelay();
    for (const [name, manner] of Object.entries(PHONES)) {
      const link = parts.use(await startFaultLink(() => world.url));
      world.phones[name] = Object.assign(await world.pair(name, link.route(), manner), { link });
    }
    return world;
  }

  get apps() {
    return Object.values(this.phones);
  }

  /** Where the phones reach the bridge. */
  get url() {
    return this.#relayedUrl ?? this.stack.bridge.url;
  }

  /** A new phone that reaches the bridge at `url`. */
  async pair(name, url, { scopes = ALL_SCOPES, rereads } = {}) {
    const phone = phoneAt(url, await this.stack.cli.pairPhone(name, "--scopes", scopes.join()));
    const { random, violation, identity: { audience } } = this;
    return this.#parts.adopt(new App(phone, { scopes, rereads, audience, random, violation }), (app) => app.stop());
  }

  /** DSH's own web page, on the real DSH even if the bridge has a front before it. Again after each start of DSH. */
  async openDesktop() {
    this.desktop = this.#parts.adopt(await openProxyDesktop(this.stack.dsh.url), (desktop) => void desktop.close());
  }

  async newSession(apps = this.apps) {
    const sessionId = await this.stack.desktop.create(this.stack.dsh.project);
    this.sessionIds.push(sessionId);
    for (const app of apps) app.open(sessionId);
    return sessionId;
  }

  /** Waits until the session is idle or asks something, and every screen shows just what DSH has. Returns that. */
  async agree(sessionId) {
    const { owner } = this.phones;
    let truth;
    await until(async (isLastTry) => {
      // Reading a log again and again would slow DSH down.
      if (!isLastTry && owner.isWorking(sessionId) && owner.cardsOf(sessionId).length === 0) return "not yet";
      truth = await truthOf(this.desktop, sessionId, this);
      if (truth.isInTurn && truth.asks.length === 0) return "DSH is still in a turn";
      const awaited = truth.asks.length === 0 && this.ledger.awaited(truth);
      return awaited ? `${awaited.mark} was accepted, and DSH does not have it` : await this.complaintAbout(truth);
    }, this.patienceMs);
    return truth;
  }

  async complaintAbout(truth) {
    for (const screen of [...this.apps, ...this.remote ? [this.remote] : []]) {
      const complaint = await screen.differenceFrom(truth);
      if (complaint) return `${screen.name}: ${complaint}`;
    }
  }

  /** Waits until every phone is connected and has read what it was told to. */
  current() {
    return until(() => {
      const late = this.apps.find(({ isCurrent }) => !isCurrent);
      return late && `${late.name} has not got back`;
    }, this.patienceMs);
  }

  async checkIdentity() {
    const { pin } = await call(`${this.url}/phone/health`);
    if (pin !== this.identity.tlsFingerprint) this.violation("The bridge has another TLS key");
  }

  /** The last checks, with no turn running. Returns how many prompts had each outcome. */
  async audit() {
    const truths = [];
    for (const sessionId of this.sessionIds) truths.push(await this.agree(sessionId));
    await this.checkIdentity();
    return this.ledger.audit(truths);
  }

  /** Returns the bridge's settings for it. */
  async #startRelay() {
    const relay = this.relay = relayCommands(this.#parts.use(tempDir()).path);
    // The checks ask more often than a person would.
    const env = { DSH_RELAY_OP_REQUESTS_PER_MINUTE: "1000000" };
    relay.start = async () => relay.server = this.#parts.use(await relay.serve([], env));
    await relay.start();
    const { token } = await relay.json("issue-connector", "--name", "Soak");
    this.remote = this.#parts.use(new RemoteApp(await relay.phone()));
    this.relayLink = this.#parts.use(await startFaultLink(() => relay.url));
    return { BRIDGE_RELAY_URL: this.relayLink.route(), BRIDGE_RELAY_TOKEN: token, BRIDGE_RELAY_DEVICE_ID: DESKTOP_ID };
  }

  /** The join link names the port of `relayLink`, which so carries both the computer's link and each phone's stream. */
  async #joinRelay() {
    const relay = this.relay = relayCommands(this.#parts.use(tempDir()).path);
    this.relayLink = this.#parts.use(await startFaultLink(() => relay.url));
    const { port } = new URL(this.relayLink.route("https://127.0.0.1:1"));
    const flags = ["--domain", "relay.localhost", "--http-port", "0", "--public-port", port];
    relay.start = async () => relay.server = this.#parts.use(await relay.serve(flags));
    await relay.start();
    const { url, joinUrl } = await relay.json("issue-connector", "--name", "Soak");
    // There is no certificate authority, so `join` reports a failure. Phones with a pin need none.
    const { stderr } = await this.stack.cli.run("join", joinUrl);
    if (!/can pair already/.test(stderr)) throw new Error(`The bridge has not joined: ${stderr}`);
    this.#relayedUrl = `https://${new URL(url).hostname}:${relay.port}`;
  }
}
