// How long the composer's `/` and `@` menus take to arrive over the poor link, from the real DSH.
import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { startPoorLink } from "../testkit/net/poor_link.ts";
import { phoneAt, startBridge } from "./bridges.ts";
import { against, median, printTable } from "./figures.ts";
import { LINK } from "./link_time.ts";
import { startRealDsh } from "./real_dsh.ts";
import { column, timed } from "./rounds.ts";
import { Seeded } from "./seeded.ts";
import { storeSessions } from "./stored_sessions.ts";

const COUNTS = [10, 1000];
const SKILLS = 10;
/** Some files have it in their names, and all sessions in their folder's. */
const QUERY = "pro";
const ROUNDS = 3;
/** No reply can take less than one round trip, so the target is met by what is nearer to one than to two. */
const TARGET_ROUND_TRIPS = 1.5;

export async function menuTime() {
  for (const count of COUNTS) await menusWith(count);
}

/** Over TLS and with compression. Each round has a session of its own, which DSH loads for the first `/`. */
async function menusWith(count) {
  await using parts = new AsyncDisposableStack();
  const { root, sessions } = await storeSessions(parts, count);
  const dsh = await startRealDsh(parts, root);
  addSkills(dsh.project);
  const bridge = await startBridge(parts, dsh.url);
  const link = parts.use(await startPoorLink(bridge.server.url, LINK));
  const phone = parts.use(phoneAt(link.url, await bridge.pairPhone("Bench")));
  const socket = await phone.connect({ acceptEncoding: ["deflate-raw"], watchSessions: [] });
  const ask = (name, payload) => socket.ask(`c2s.session.${name}`, payload, `s2c.session.${name}`);

  async function slash(round) {
    const session = { sessionId: sessions[round].id };
    const [{ commands }, { skills }] = await Promise.all([ask("commands", session), ask("skills", session)]);
    assert(commands.some(({ name }) => name === "compact") && skills.length >= SKILLS);
    return `${commands.length} commands, ${skills.length} skills`;
  }
  const mention = (query) => async (round) => {
    const { files, sessions: others } = await ask("references", { sessionId: sessions[round].id, query });
    assert(files.items.length > 0 && others.items.length > 0);
    return `${files.items.length} files, ${others.items.length} sessions`;
  };
  const menus = {
    "None: a ping": () => socket.sync().then(() => ""),
    "`/`, in a session that DSH has not loaded": slash,
    "`/`": slash,
    "`@`": mention(""),
    [`\`@${QUERY}\``]: mention(QUERY),
  };

  const rows = [];
  for (const [name, open] of Object.entries(menus)) {
    const bytesBefore = link.bytesDown;
    const rounds = await Array.fromAsync(Array(ROUNDS).keys(), (round) => timed(() => open(round)));
    const ms = median(column(rounds, "ms"));
    const bytes = (link.bytesDown - bytesBefore) / ROUNDS;
    // The time that the link takes to carry the lists is no wait for a round trip.
    const roundTrips = (ms - bytes / LINK.bytesPerSecond * 1000) / LINK.roundTripMs;
    rows.push({
      Menu: name,
      Shows: rounds[0].value,
      "KB down": (bytes / 1000).toFixed(1),
      ms: ms.toFixed(0),
      "Round trips": roundTrips.toFixed(2),
      Target: against(roundTrips, TARGET_ROUND_TRIPS),
    });
  }
  printTable(
    `Menus with ${count} sessions, at ${LINK.bytesPerSecond / 1000} KB/s and ${LINK.roundTripMs} ms round trip: ` +
      `medians of ${ROUNDS} rounds`,
    rows,
  );
}

function addSkills(project) {
  const random = new Seeded(1);
  for (let number = 0; number < SKILLS; number++) {
    const name = `${random.name()}-${number}`;
    const folder = join(project, ".dsh/skills", name);
    mkdirSync(folder, { recursive: true });
    const head = `name: ${name}\ndescription: ${JSON.stringify(random.paragraph(1, 2))}`;
    writeFileSync(join(folder, "SKILL.md"), `---\n${head}\n---\n\n${random.paragraph(5, 10)}\n`);
  }
}
