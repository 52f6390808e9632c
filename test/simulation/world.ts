// The real bridge between a model of DSH and models of phones. Nothing in it moves but by a step, or waits for real time.
import { setImmediate } from "node:timers/promises";
import { startLab } from "../../testkit/bridge/lab.ts";
import { fakeClock } from "../../testkit/clock.ts";
import { Phone } from "../../testkit/v2/phone.ts";
import { App } from "./app.ts";
import { Desktop } from "./desktop.ts";
import { Disk } from "./disk.ts";
import { Faults } from "./faults.ts";
import { Referee } from "./referee.ts";
import { Wire } from "./wire.ts";

/** Longer than the bridge waits to try DSH again, or for a prompt when it stops. */
const PAUSE_MS = 3000;
const ASK_GRACE_MS = 5000;

export class World {
  clock = fakeClock();
  faults = new Faults();
  disk = new Disk(this.faults);
  apps = [];
  /** By app: its scopes, or undefined if it is revoked. */
  grants = new Map();
  isPaused = false;
  /** How far the computer's clock is ahead of the true time. */
  clockError = 0;
  wasClockAhead = false;
  /** A copy of the data directory, with the grants and the pause switch of its time. */
  backup = undefined;
  wasRestored = false;
  /** The sockets that are open, with their app. It may have given one up that the bridge still holds. */
  wires = new Map();
  /** The sockets of strangers. */
  loiterers = [];
  /** How long the bridge has been without DSH. */
  #unlinkedMs = 0;

  static async start({ logsChunks, phones }, tally) {
    const world = new World();
    const { clock, disk, faults } = world;
    const dsh = world.desktop = new Desktop(faults, { logsChunks });
    dsh.now = clock.now;
    world.tally = tally;
    world.referee = new Referee(dsh, tally);
    const source = (store, { dataDir }) => disk.watch(store, dataDir);
    const lab = world.lab = await startLab({ dsh, clock, source, push: undefined });
    for (const [index, { scopes, session, ...traits }] of phones.entries()) {
      const now = () => clock.now() + (traits.skewMs === null ? 0 : traits.skewMs - world.clockError);
      const app = new App(`phone${index}`, new Phone(() => lab.localUrl), traits, now);
      world.apps.push(app);
      app.show(session);
      await world.pair(app, scopes);
      await world.connect(app);
    }
    await world.settle();
    return world;
  }

  async [Symbol.asyncDispose]() {
    this.faults.heal();
    await this.#dropSockets();
    await this.lab[Symbol.asyncDispose]();
  }

  async pair(app, scopes) {
    const { status } = await app.phone.pair(await this.lab.code(scopes));
    this.referee.require(status === 201, 4, `a good pairing code got ${status}`);
    await this.granted(app, scopes);
  }

  /** The computer has changed what a device may do, so none of its sockets may go on. */
  async granted(app, scopes) {
    this.grants.set(app, scopes);
    await this.requireClosed((owner) => owner === app, "a change of its scopes");
  }

  async requireClosed(test, cause) {
    for (const [wire, app] of this.wires) {
      if (!test(app)) continue;
      await wire.barrier();
      this.referee.require(!wire.isOpen, 4, `a socket of ${app.name} outlived ${cause}`);
    }
  }

  /** The app gives up any socket that it has, without a word to the bridge. What follows the proof can be `stalled`. */
  async connect(app, stalled = []) {
    this.abandon(app);
    const [wire, scopes] = [new Wire(this.lab.localUrl), this.grants.get(app)];
    this.wires.set(wire, app);
    const challenge = await wire.next();
    let answer;
    if (challenge) {
      this.referee.observe(wire, scopes ?? [], app.cursor);
      wire.send({ type: "c2s.auth.prove", id: "proof", payload: app.proof(challenge.payload) });
      wire.transmit();
      answer = await wire.next();
    }
    const isIn = answer?.type === "s2c.welcome";
    const mayEnter = scopes !== undefined && !this.isPaused;
    this.referee.require(isIn === mayEnter, 4, `${app.name} was ${isIn ? "let in" : "kept out"}`);
    if (!isIn) return;
    wire.down.unshift({ frame: answer });
    wire.stalled = new Set(stalled);
    app.wire = wire;
  }

  /** What was on its way up stays there, and can still reach the bridge later. */
  abandon(app) {
    if (app.wire) app.wire.stalled = new Set(["up", "down"]);
    app.hangUp();
  }

  deliver(app, count) {
    for (const { frame } of app.wire?.receive(count) ?? []) {
      if (frame) app.accept(frame);
      else app.hangUp();
    }
  }

  /** Lets everything happen that can without the clock, one phone at a time so that a seed always plays the same. */
  async settle() {
    const traffic = () => this.wires.keys().reduce((sum, wire) => sum + wire.traffic, this.disk.traffic);
    let before;
    while (before !== traffic()) {
      before = traffic();
      for (const app of this.apps) if (!app.wire?.stalled.has("down")) this.deliver(app);
      for (const wire of this.wires.keys()) {
        if (wire.stalled.has("up") || wire.up.length === 0) continue;
        wire.transmit();
        await wire.barrier();
        await this.disk.idle();
      }
      await Promise.all([this.disk.idle(), setImmediate()]);
      await Promise.all(this.wires.keys().map((wire) => wire.barrier()));
    }
    for (const wire of this.wires.keys()) if (!wire.isOpen) this.wires.delete(wire);
  }

  async tick(ms) {
    for (const app of this.apps) app.reopen();
    await this.settle();
    this.#unlinkedMs = this.desktop.isLinked ? 0 : this.#unlinkedMs + ms;
    this.clock.tick(ms);
    this.desktop.areGoalsReported = true;
  }

  async unlink(cut) {
    if (this.desktop.isLinked) this.#unlinkedMs = 0;
    cut();
    await this.settle();
  }

  async relink() {
    if (this.desktop.isLinked) return;
    this.desktop.isUp = true;
    await this.tick(PAUSE_MS);
  }

  /** With a `copy` of the data directory, the bridge dies instead: nothing that it does from now on is seen or kept. */
  async restart(copy, options) {
    const { desktop, clock } = this;
    const [wasUp, resumeAt] = [desktop.isUp, clock.now() + PAUSE_MS];
    if (copy) {
      await this.#dropSockets();
      desktop.goDown();
      this.faults.abandon("journal");
    }
    let isStopped = false;
    const stopped = this.lab.stop().finally(() => isStopped = true);
    for (; !isStopped; await setImmediate()) if (this.faults.isHolding) clock.tick(PAUSE_MS);
    await stopped;
    desktop.goDown();
    this.faults.abandon("journal");
    await this.settle();
    if (copy) this.disk.putBack(copy, options);
    clock.jump(resumeAt - clock.now());
    desktop.isUp = wasUp;
    await this.lab.start();
  }

  /** Throws if a promise is broken. */
  judge() {
    const { referee, desktop } = this;
    referee.judgeHost();
    // Pushes wait behind a tail that is being read, and a card waits for its call to be looked up.
    const flowing = this.faults.holds("page") ? [] : this.apps.filter(({ wire }) => wire?.stalled.size === 0);
    for (const app of flowing) {
      if (desktop.isLinked) referee.judgeScreen(app);
      else if (this.#unlinkedMs >= ASK_GRACE_MS) {
        referee.require(!app.cards?.size, 3, `${app.name} shows a card that cannot be answered while DSH is away`);
      }
    }
    if (referee.broken.length > 0) throw new Error(referee.broken.join("\n"));
  }

  #dropSockets() {
    return Promise.all([...this.wires.keys(), ...this.loiterers.splice(0)].map((wire) => wire.terminate()));
  }
}
