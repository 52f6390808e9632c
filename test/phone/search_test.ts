// A search goes on from cursor to cursor, whatever happens between two requests.
import assert from "node:assert/strict";
import { HostError } from "../../src/host/errors.ts";
import { startLab } from "../../testkit/bridge/lab.ts";
import { FakeDsh, hostSession } from "../../testkit/dsh/fake_dsh.ts";
import { reply, toolCall, turnStart, user } from "../../testkit/dsh/log_events.ts";

const TYPE = "c2s.sessions.search";
const IDS = Array.from({ length: 45 }, (_, i) => `s${i}`);

/** Each session has one hit, and s0 is the newest. */
function startSearchLab() {
  const dsh = new FakeDsh(IDS.map((id, i) => hostSession(id, { updatedAt: 500 - i })));
  for (const id of IDS) dsh.log(id, user("A needle"), toolCall("a", "needle"), user("needle", { kind: "plugin" }));
  return startLab({ dsh });
}

const next = (socket, cursor, query = "needle") => socket.ask(TYPE, { query, cursor }, "s2c.sessions.search");
const idsIn = (...pages) => pages.flatMap(({ hits }) => hits.map(({ sessionId }) => sessionId));

async function pagesFrom(socket, cursor, query) {
  const pages = [await next(socket, cursor, query)];
  while (pages.at(-1).cursor) pages.push(await next(socket, pages.at(-1).cursor, query));
  return pages;
}

Deno.test("a cursor can be repeated, on another socket too, and keeps its order while sessions work", async () => {
  await using lab = await startSearchLab();
  const phone = await lab.pairPhone();
  const socket = await phone.connect();
  const first = await next(socket);
  lab.dsh.log("s44", turnStart());
  lab.dsh.emit({ type: "archived", archivedSessionIds: ["s30"] });
  const rest = await pagesFrom(socket, first.cursor);
  assert.deepEqual(await pagesFrom(await phone.connect(), first.cursor), rest);
  assert.deepEqual(idsIn(first, ...rest), IDS);
  assert.deepEqual([first, ...rest].map(({ searched, total }) => `${searched}/${total}`), ["20/45", "40/45", "45/45"]);
  assert.deepEqual(idsIn({ hits: rest[0].hits.filter(({ archived }) => archived) }), ["s30"]);
  assert.equal(idsIn(await next(socket))[0], "s44");
});

Deno.test("a cursor that is forgotten or made up is not found", async () => {
  await using lab = await startSearchLab();
  const phone = await lab.pairPhone();
  const socket = await phone.connect();
  const [dropped, kept] = [await next(socket), await next(socket)];
  for (let i = 0; i < 31; i++) await next(socket);
  await next(socket, kept.cursor);
  for (const cursor of [dropped.cursor, "", "a 0 0 ", `${kept.cursor}x`]) {
    assert.equal(await socket.refusal(TYPE, { query: "needle", cursor }), "E_NOT_FOUND");
  }
  await lab.restart();
  assert.equal(await (await phone.connect()).refusal(TYPE, { query: "needle", cursor: kept.cursor }), "E_NOT_FOUND");
});

Deno.test("a log that DSH refuses or has lost is counted, and the search goes on", async () => {
  await using lab = await startSearchLab();
  const errors = { s1: new HostError("uncertain", "Corrupt", "internal"), s44: new HostError("not-found", "Gone") };
  lab.dsh.faults.page = (request, usual) =>
    request.sessionId in errors ? Promise.reject(errors[request.sessionId]) : usual(request);
  const pages = await pagesFrom(await lab.connect());
  assert.deepEqual(idsIn(...pages), IDS.filter((id) => !(id in errors)));
  assert.deepEqual([pages.map(({ unreadable }) => unreadable), pages.at(-1).searched], [[1, 0, 1], 45]);
});

Deno.test("a search that loses DSH midway fails, and the same cursor then misses nothing", async () => {
  await using lab = await startSearchLab();
  const socket = await lab.connect();
  const first = await next(socket);
  lab.dsh.faults.page = (request, usual) => {
    if (request.sessionId !== "s25") return usual(request);
    delete lab.dsh.faults.page;
    lab.dsh.goDown();
    throw new HostError("uncertain", "The connection to DSH broke");
  };
  for (const _ of ["midway", "while it is down"]) {
    assert.equal(await socket.refusal(TYPE, { query: "needle", cursor: first.cursor }), "E_INTERNAL");
  }
  await lab.dshUp();
  assert.deepEqual(idsIn(first, ...await pagesFrom(socket, first.cursor)), IDS);
});

Deno.test("a slow DSH gives short stretches, which go on inside a log and keep to its three newest hits", async () => {
  await using lab = await startLab();
  const texts = Array.from({ length: 200 }, (_, seq) => seq % 45 === 0 ? "A needle" : "Hay");
  lab.dsh.log("s1", ...texts.map((text) => reply(text)));
  const requests = [];
  lab.dsh.faults.page = (request, usual) => (requests.push(request), lab.clock.jump(250), usual(request));
  const pages = await pagesFrom(await lab.connect());
  assert.deepEqual(pages.map(({ hits }) => hits.map(({ seq }) => seq)), [[180], [135], [90], []]);
  assert.deepEqual(pages.map(({ searched }) => searched), [0, 0, 1, 2]);
  assert(requests.every(({ withoutLoading }) => withoutLoading));
});
