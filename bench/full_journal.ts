import { ownDataDir } from "../src/store/data_dir.ts";
import { Store } from "../src/store/store.ts";
import { sendId } from "../testkit/v2/phone.ts";

/** KV takes at most 80 KB of keys in one commit. */
const WRITES_PER_COMMIT = 500;
/** The sends are spread over this much of the past, so that none is pruned. */
const SPAN_MS = 6 * 24 * 3_600_000;

/** Leaves exactly `count` sends in the journal of a bridge that is stopped. Returns the oldest one's `clientSendId`. */
export async function setJournal(dataDir, { count, deviceId, sessionId }) {
  using _ = await ownDataDir(dataDir);
  await using parts = new AsyncDisposableStack();
  const store = parts.adopt(await Store.open(dataDir), (store) => store.close());
  const ids = [...(await store.list("send")).keys()];
  const writes = ids.slice(count).map((id) => ({ kind: "send", id }));
  while (ids.length < count) {
    const sentAt = Math.round(Date.now() - SPAN_MS * (1 - ids.length / count));
    const digest = crypto.getRandomValues(new Uint8Array(32)).toBase64({ alphabet: "base64url", omitPadding: true });
    ids.push(`${sendId(sentAt)} ${deviceId}`);
    writes.push({ kind: "send", id: ids.at(-1), value: { sessionId, digest, status: "accepted", userSeq: sentAt } });
  }
  while (writes.length > 0) await store.commit(...writes.splice(0, WRITES_PER_COMMIT));
  return ids[0].split(" ")[0];
}
