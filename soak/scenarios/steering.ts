// Commands and changes to a goal under faults. Their receipts are held against DSH's log. A fifth phone counts the
// notices: at most one for each end of a goal, and a "Finished" only for rounds whose end the bridge could have missed.
import { timed } from "../../bench/rounds.ts";
import { Controls } from "../controls.ts";
import { startFaultLink } from "../fault_link.ts";
import { Person, SCRIPTS } from "../person.ts";
import { truthOf } from "../truth.ts";
import { sleep, until } from "../waiting.ts";

/** A command or a change is over in about half of this. */
const MAX_DELAY_MS = 60;
/** Covers a command or a change, and its reply. */
const AIMED_BYTES = 700;
/** From a prompt to the end of its reply. */
const TURN_MS = 300;
const DSH_KILL_EVERY = 15;

const delay = ({ random }) => sleep(MAX_DELAY_MS * random.share() ** 2);

/** Each starts together with the request, and resolves to the ms from its own end until the phones are up to date. */
const FAULTS = {
  async phone(world, { link }) {
    link.cutAfter(() => world.random.int(1, AIMED_BYTES));
    await sleep(MAX_DELAY_MS);
    link.cut();
    return (await timed(() => world.current())).ms;
  },
  async bridge(world) {
    await delay(world);
    await world.stack.bridge.stop("SIGKILL");
    return (await timed(() => world.stack.startBridge().then(() => world.current()))).ms;
  },
  async dshLink(world) {
    const { owner } = world.phones;
    await delay(world);
    const resyncs = owner.resyncs;
    world.dshLink.cut();
    const told = until(() => owner.resyncs === resyncs && "owner was not told to resync");
    return (await timed(() => told.then(() => world.current()))).ms;
  },
  async dsh(world) {
    const { stack, ledger } = world;
    await delay(world);
    await stack.dsh.stop("SIGKILL");
    ledger.noteDshKill();
    await stack.stopDsh();
    await stack.startDsh();
    return (await timed(() => Promise.all([world.openDesktop(), stack.linked(true)]).then(() => world.current()))).ms;
  },
};

/** Cuts and kills around commands, which come while a reply streams, and around changes to a goal that takes rounds. */
export async function steering(world, count, result) {
  const { random, stack } = world;
  const controls = new Controls(world);
  const [person, goal] = [await Person.arrive(world), await GoalWatch.start(world)];
  using link = await startFaultLink(() => stack.bridge.url);
  // A phone gets no "Finished" for a session that it has open, so this one opens none.
  const listener = await world.pair("listener", link.route(), { scopes: ["sessions.read"] });
  async function strike(control, fault) {
    await world.current();
    const [ms] = await Promise.all([FAULTS[fault](world, control.app), controls.send(control)]);
    result.recoveries.push(ms);
  }
  for (let round = 1; round <= count; round++) {
    const fault = round % DSH_KILL_EVERY === 0 ? "dsh" : random.pick(["phone", "bridge", "dshLink"]);
    if (round % 2 === 0) {
      const prompt = await person.send(SCRIPTS.reply);
      await sleep(TURN_MS * random.share() ** 2);
      await strike(controls.newCommand(person.sessionId), fault);
      await person.conclude(prompt);
    } else {
      await strike(controls.newGoalChange(goal.truth), fault);
      await goal.rest(fault);
    }
    await controls.repeatLast(6);
  }
  const truths = await Array.fromAsync(world.sessionIds, (sessionId) => world.agree(sessionId));
  result.notes.push(controls.audit(truths), await goal.audit(listener));
  listener.stop();
}

/** The session that has the goals, and how many notices of each kind it may and must give. */
class GoalWatch {
  truth;
  #world;
  /** After a kill of DSH a goal stays active, and starts no round. */
  #mayBeHalted = false;
  /** The faults that kept the bridge from a goal at work. It then tells of the last round, not of the goal. */
  #gaps = 0;
  /** The goals that were blocked with no such fault. */
  #seenBlocks = 0;

  static async start(world) {
    const watch = new GoalWatch();
    watch.#world = world;
    watch.truth = await world.agree(await world.newSession());
    return watch;
  }

  /** Waits until the rounds are over, and every screen has them. */
  async rest(fault) {
    const [world, before] = [this.#world, this.truth];
    const isActive = ({ goal }) => goal?.phase === "active";
    this.#mayBeHalted ||= fault === "dsh";
    await until(async () =>
      !this.#mayBeHalted && isActive(await truthOf(world.desktop, before.sessionId)) && "the goal is still active"
    );
    this.truth = await world.agree(before.sessionId);
    this.#mayBeHalted &&= isActive(this.truth);
    if (fault === "phone" && !isActive(before)) this.#seenBlocks += blocksIn(this.truth) - blocksIn(before);
    else if (fault !== "phone" && (isActive(before) || this.truth.rounds > before.rounds)) this.#gaps++;
  }

  async audit(listener) {
    const { violation } = this.#world;
    const { sessionId } = this.truth;
    const truth = await this.#world.agree(sessionId);
    const count = (start) =>
      [...listener.notices.values()].filter((it) => it.sessionId === sessionId && it.title.startsWith(start)).length;
    await until(() => !listener.isCurrent && "listener has not got back");
    const [blocked, finished, blocks] = [count("Goal blocked"), count("Finished"), blocksIn(truth)];
    if (blocked > blocks) violation(`${blocks} goals were blocked, and ${blocked} notices said so`);
    if (blocked < this.#seenBlocks) violation(`The bridge saw ${this.#seenBlocks} goals end, and told of ${blocked}`);
    if (finished > this.#gaps) violation(`Rounds gave ${finished} times "Finished", and ${this.#gaps} ended unseen`);
    return `${truth.rounds} rounds and ${blocks} ends of a goal gave ${blocked} "Goal blocked" and ${finished} "Finished"`;
  }
}

const blocksIn = ({ goalChanges }) => goalChanges.filter(({ operation }) => operation === "block").length;
