// Newer DSH releases pack consecutive chunks of a reply into one record, a "run". This makes both forms: the records of
// a 0.1.2 page, and the `stream` field of a current DSH's message.

const RUN_TYPES = {
  "text-delta": "text-chunks",
  "reasoning-delta": "reasoning-chunks",
  "tool-call-delta": "tool-call-chunks",
};
/** In 0.1.2, shorter runs stay ordinary events. */
const MIN_ROW = 3;

/** Splits events into runs of like deltas. Any other event is a run of its own. */
function runsOf(events) {
  const runs = [];
  let previous;
  for (const event of events) {
    const { turn, step, chunk } = event.type === "assistant/chunk" ? event.data : {};
    const key = RUN_TYPES[chunk?.type] && JSON.stringify([turn, step, chunk.type, chunk.index, chunk.id, chunk.name]);
    if (key && key === previous) runs.at(-1).push(event);
    else runs.push([event]);
    previous = key;
  }
  return runs;
}

function packed(run) {
  const chunks = run.map(({ data }) => data.chunk);
  const [{ type, index, id, name }] = chunks;
  const dt = run.slice(1).map(({ time }, at) => time - run[at].time);
  return type === "tool-call-delta"
    ? { index, dt, id, name, args: chunks.map(({ argumentsDelta }) => argumentsDelta) }
    : { index, dt, texts: chunks.map(({ text }) => text) };
}

/** The records of a page or a snapshot. A `chunks` record stands for as many seqs as it has members. */
export function recordsOf(events) {
  return runsOf(events).flatMap((run) => {
    if (run.length < MIN_ROW) return run.map((event) => ({ type: "event", event }));
    const [{ seq, time, data: { turn, step, chunk } }] = run;
    const data = { turn, step, ...packed(run) };
    return { type: "chunks", event: { type: `chunkrow/${RUN_TYPES[chunk.type]}`, seq, time, data } };
  });
}

/** The `stream` of a current DSH's message or attempt. */
export function streamOf(chunkEvents) {
  return runsOf(chunkEvents).map((run) => {
    const [{ time, data: { chunk } }] = run;
    const type = RUN_TYPES[chunk.type];
    return type ? { type, time0: time, ...packed(run) } : { type: "chunk", time, chunk };
  });
}
