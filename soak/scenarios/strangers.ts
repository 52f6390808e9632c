import { timed } from "../../bench/rounds.ts";
import { Phone } from "../../testkit/v2/phone.ts";
import { Person } from "../person.ts";
import { until } from "../waiting.ts";

/** More than the 128 sockets that may wait for a login, and the five bad codes that an address may try. */
const CROWD = { sockets: 140, badCodes: 8, badProofs: 8 };

/** From the phones' own address, strangers use up all that they can. Then the phones are cut, and must get back. */
export async function strangers(world, count, result) {
  const { stack, apps, violation } = world;
  const person = await Person.arrive(world);
  for (let round = 0; round < count; round++) {
    await using stranger = new Phone(() => stack.bridge.url, "Stranger");
    for (let at = 0; at < CROWD.badCodes; at++) {
      if ((await stranger.pair(world.random.hex(32))).status === 201) violation("A made-up code paired a stranger");
    }
    for (let at = 0; at < CROWD.badProofs; at++) {
      const deviceId = apps[at % apps.length].phone.id;
      await stranger.connect({ deviceId }).then(() => violation("A stranger got in under a paired id"), () => {});
    }
    for (let at = 0; at < CROWD.sockets; at++) await stranger.dial();
    if (apps.some(({ closeCodes }) => closeCodes.length > round)) violation("Strangers pushed a phone out");
    for (const { link } of apps) link.cut();
    await until(() => apps.some(({ closeCodes }) => closeCodes.length <= round) && "a phone outlived its cut");
    result.recoveries.push((await timed(() => world.current())).ms);
    await stack.cli.pairPhone("Newcomer");
    await person.turn();
  }
}
