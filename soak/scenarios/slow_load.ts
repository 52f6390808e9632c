import { median } from "../../bench/figures.ts";
import { timed } from "../../bench/rounds.ts";
import { startPoorLink } from "../../testkit/net/poor_link.ts";
import { bigReplies, Person, SCRIPTS } from "../person.ts";
import { truthOf } from "../truth.ts";
import { SILENT_PATIENCE_MS, sleep, until } from "../waiting.ts";

const LINK = { bytesPerSecond: 50_000, roundTripMs: 150 };
const HISTORY = { replies: 50, bytes: 40_000 };

/**
 * A phone without compression loads 2 MB of history at 50 KB/s, and meanwhile has to keep its connection and answer
 * approvals in another session. Recovery is the whole load.
 */
export async function slowLoad(world, count, result) {
  const { stack, ledger, violation } = world;
  world.patienceMs = SILENT_PATIENCE_MS;
  const longId = await world.newSession([]);
  const writer = Object.assign(await Person.arrive(world), { sessionId: longId });
  await writer.send(() => bigReplies(HISTORY.replies, HISTORY.bytes));
  await writer.finish();
  const truth = await truthOf(world.desktop, longId);

  using link = await startPoorLink(stack.bridge.url, LINK);
  const slow = world.phones.slow = await world.pair("slow", link.url);
  const asker = await Person.arrive(world);
  const waits = [];
  for (let round = 0; round < count; round++) {
    slow.open(longId);
    const loading = timed(() => until(() => slow.differenceFrom(truth), world.patienceMs));
    for (
      let isLoading = true;
      isLoading;
      isLoading = await Promise.race([loading.then(() => false), sleep(2000, true)])
    ) {
      await asker.send(SCRIPTS.approval, world.phones.owner);
      const { ms, value: { asks: [ask] } } = await timed(() => world.agree(asker.sessionId));
      waits.push(ms);
      await asker.answer(ask, [slow]);
      if (!ledger.promptOf(ask).confirmed) violation(`The slow phone could not answer ${ask.line}`);
      await asker.finish();
    }
    result.recoveries.push((await loading).ms);
    slow.close(longId);
  }
  if (slow.closeCodes.length > 0) violation(`The slow phone lost its connection with ${slow.closeCodes}`);
  if (link.bytesDown < count * HISTORY.replies * HISTORY.bytes) violation("The history is shorter than it should be");
  slow.stop();
  delete world.phones.slow;
  const [usual, worst] = [median(waits), Math.max(...waits)].map((ms) => (ms / 1000).toFixed(1));
  result.notes.push(
    `${(link.bytesDown / 1e6).toFixed(1)} MB carried; a prompt's card took ${usual} s, at worst ${worst} s`,
  );
}
