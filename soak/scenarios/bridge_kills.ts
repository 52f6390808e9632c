import { timed } from "../../bench/rounds.ts";
import { Phone } from "../../testkit/v2/phone.ts";
import { Person } from "../person.ts";
import { sleep } from "../waiting.ts";

/** A send or a pairing is over in about half of this. */
const MAX_DELAY_MS = 30;
const PAIR_EVERY = 4;
/** Then the oldest is revoked, since a bridge takes only 64. */
const MAX_PAIRED = 8;

/** `kill -9` within milliseconds of a prompt, an answer or a pairing. Recovery lasts from the new process's spawn. */
export async function bridgeKills(world, count, result) {
  const { random, stack } = world;
  const person = await Person.arrive(world);
  const pairings = new Pairings(world);
  const delay = () => sleep(MAX_DELAY_MS * random.share() ** 2);
  async function kill() {
    await delay();
    await stack.bridge.stop("SIGKILL");
    const { ms } = await timed(() => stack.startBridge({ waitForDsh: false }).then(() => world.current()));
    result.recoveries.push(ms);
    await world.checkIdentity();
  }
  for (let round = 0; round < count; round++) {
    if (round % PAIR_EVERY === 1) {
      await pairings.changeDuring(kill);
      continue;
    }
    // The first send of a turn is its prompt, and the second an answer. A turn without one is followed by the kill.
    let [sends, killing] = [random.pick([1, 1, 1, 2]), undefined];
    person.onSend = () => --sends === 0 && (killing = kill());
    await person.turn();
    await (killing ?? kill());
  }
  await pairings.check([...pairings.paired, ...pairings.revoked]);
  result.notes.push(`${pairings.confirmed} pairings confirmed, ${pairings.unanswered} unanswered`);
}

/** The phones whose pairing or revocation the bridge has confirmed. */
class Pairings {
  paired = [];
  revoked = [];
  confirmed = 0;
  unanswered = 0;
  #world;

  constructor(world) {
    this.#world = world;
  }

  async changeDuring(kill) {
    const { stack } = this.#world;
    const { code } = await stack.cli.json("pair");
    const phone = new Phone(() => stack.bridge.url, "Newcomer");
    const leaver = this.paired.length >= MAX_PAIRED ? this.paired.shift() : undefined;
    const leaving = await leaver?.connect();
    const [pairing, revocation] = await Promise.all([
      phone.pair(code).catch(() => {}),
      leaving?.request("c2s.device.revoke", {}).catch(() => {}),
      kill(),
    ]);
    if (pairing && pairing.status !== 201) this.#world.violation(`A good code got ${pairing.status}`);
    if (pairing) this.confirmed++;
    else this.unanswered++;
    if (pairing) this.paired.push(phone);
    if (revocation?.type === "s2c.ack") this.revoked.push(leaver);
    await this.check(this.paired);
  }

  async check(phones) {
    for (const phone of phones) {
      const getsIn = await phone.connect().then((socket) => socket.drop(), () => {}) !== undefined;
      if (getsIn === this.paired.includes(phone)) continue;
      this.#world.violation(getsIn ? "A revoked phone got in" : "A pairing that was confirmed is lost");
    }
  }
}
