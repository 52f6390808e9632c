// Faults on the way through a relay that the bridge has joined, by which all four phones come.
import { timed } from "../../bench/rounds.ts";
import { Person, SCRIPTS } from "../person.ts";
import { sleep } from "../waiting.ts";

/** Covers a prompt, its receipt and the start of its reply. */
const MAX_DELAY_MS = 150;
/** A login takes about 3 KB, and a turn about 15. */
const LIFETIME_BYTES = { least: 500, most: 40_000 };

/**
 * Stops or kills the relay around a prompt, with an approval open that may be answered in that moment or while the
 * relay is down. Recovery lasts from the new process's spawn.
 */
export async function joinedRestarts(world, count, result) {
  const { random, relay, desktop, phones: { approver } } = world;
  const [asker, worker] = [await Person.arrive(world), await Person.arrive(world)];
  for (let round = 0; round < count; round++) {
    await asker.send(SCRIPTS.approval);
    const [ask] = (await world.agree(asker.sessionId)).asks;
    const answerer = random.pick([approver, desktop, undefined]);
    const restart = async () => {
      await sleep(random.int(0, MAX_DELAY_MS));
      await relay.server.stop(random.pick(["SIGKILL", "SIGKILL", "SIGTERM"]));
      if (answerer === desktop) await asker.answer(ask, [desktop]);
      result.recoveries.push((await timed(() => relay.start().then(() => world.agree(asker.sessionId)))).ms);
    };
    const answering = answerer === approver && asker.answer(ask, [approver]);
    const [prompt] = await Promise.all([worker.send(SCRIPTS.command), answering, restart()]);
    await Promise.all([asker.finish(), worker.conclude(prompt)]);
  }
}

/** Cuts the computer's connections to the relay at random bytes, its link and the streams alike, while two people work. */
export async function joinedCuts(world, count, result) {
  const { random, apps, relayLink: link, relay } = world;
  const { least, most } = LIFETIME_BYTES;
  const people = [await Person.arrive(world), await Person.arrive(world)];
  link.lifetime = () => link.cuts < count ? Math.round(least * (most / least) ** random.share()) : Infinity;
  link.cutAfter(link.lifetime);
  await Promise.all(people.map(async (person) => {
    while (link.cuts < count) await person.turn();
  }));
  link.cutAfter(link.lifetime);
  await world.current();
  result.faults = link.cuts;
  result.recoveries = apps.flatMap(({ recoveries }) => recoveries);
  result.notes.push(
    `the relay lost the computer's link ${relay.server.output.stderr.split("has gone").length - 1} times`,
  );
}
