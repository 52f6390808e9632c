// The bridge's memory while phones log in over TLS and lose their links, again and again.
import { phoneAt, startBridge } from "./bridges.ts";
import { against, printTable } from "./figures.ts";
import { startScriptedDsh } from "./scripted_dsh.ts";
import { cpuMs, peakResidentBytes, residentBytes } from "./usage.ts";

const LOGINS = 12_000;
const PHONES = 4;
const STAGES = 4;
const TARGET_MB = 110;

/** Each login lists the sessions and opens one. One more phone stays connected throughout. */
export async function churnMemory() {
  await using parts = new AsyncDisposableStack();
  const dsh = await startScriptedDsh(parts, 30);
  const [sessionId] = dsh.sessionIds;
  dsh.fill(sessionId, { rows: 20 });
  const bridge = await startBridge(parts, dsh.url);
  const { pid, url } = bridge.server;
  await parts.use(await bridge.pairPhone("Stays")).connect();
  const phones = [];
  while (phones.length < PHONES) phones.push(await bridge.pairPhone("Comes and goes"));

  async function visit(phone) {
    await using device = phoneAt(url, phone);
    const socket = await device.connect();
    await Promise.all([socket.list(), socket.open(sessionId)]);
    await socket.drop();
  }
  const rows = [];
  for (let stage = 1; stage <= STAGES; stage++) {
    const [logins, cpuBefore] = [LOGINS / STAGES, await cpuMs(pid)];
    await Promise.all(phones.map(async (phone) => {
      for (let count = 0; count < logins / PHONES; count++) await visit(phone);
    }));
    const peak = peakResidentBytes(pid) / 1e6;
    rows.push({
      Logins: stage * logins,
      "CPU ms each": ((await cpuMs(pid) - cpuBefore) / logins).toFixed(2),
      MB: (await residentBytes(pid) / 1e6).toFixed(0),
      "Peak MB": peak.toFixed(0),
      Target: against(peak, TARGET_MB),
    });
  }
  printTable("Resident memory over TLS logins and cuts", rows);
}
