// What someone without a pairing can try. They come from the phones' own address, as they do behind a tunnel.
import { Phone } from "../../testkit/v2/phone.ts";
import { Wire } from "./wire.ts";

/** One more than the bridge puts up with. */
const BAD_TRIES = 6;
const CROWD = 129;

async function dial({ lab, referee, loiterers }) {
  const wire = new Wire(lab.localUrl);
  loiterers.push(wire);
  wire.onArrival = ({ type }) =>
    referee.require(/^s2c\.(auth\.challenge|error)$/.test(type), 4, `a stranger got ${type}`);
  return { wire, challenge: (await wire.next())?.payload };
}

async function attempt(world, frameFor) {
  const { wire, challenge } = await dial(world);
  if (!challenge) return;
  wire.send(frameFor(challenge));
  wire.transmit();
  await wire.next();
}

const prove = (payload) => ({ type: "c2s.auth.prove", payload });

/** Each gets the world, and the app of a device that the stranger knows of. */
export const INTRUSIONS = {
  async "guesses codes"({ lab, referee }) {
    const stranger = new Phone(() => lab.localUrl);
    for (let i = 0; i < BAD_TRIES; i++) {
      referee.require((await stranger.pair(`guess${i}`)).status >= 400, 4, "a stranger was paired");
    }
  },
  async "signs for another"(world, { phone }) {
    const stranger = new Phone();
    for (let i = 0; i < BAD_TRIES; i++) {
      await attempt(world, (challenge) => prove(stranger.proof(challenge, { deviceId: phone.id })));
    }
  },
  async "repeats a proof"(world, { phone }) {
    const { challenge } = await dial(world);
    if (challenge) await attempt(world, () => prove(phone.proof(challenge)));
  },
  "skips the proof": (world) => attempt(world, () => ({ type: "c2s.pending.list", id: "1", payload: {} })),
  crowds: (world) => Promise.all(Array.from({ length: CROWD }, () => dial(world))),
};
