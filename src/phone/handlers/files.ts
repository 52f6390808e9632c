// The requests that browse, search and read the files in a session's folder, and read deliverables.
import { Buffer } from "node:buffer";
import { dirname, relative } from "node:path";
import { realFolder } from "../../project/folder.ts";
import { type FileListing, PROJECT_REFUSALS } from "../../protocol/project.ts";
import { jsonBytes, KIB } from "../../runtime/bytes.ts";
import { SECOND } from "../../runtime/clock.ts";
import { isWithin } from "../../runtime/paths.ts";
import { firstPage, PAGE_BYTES } from "../../sessions/truncate.ts";
import { ProtocolError } from "../errors.ts";
import type { Call } from "./call.ts";
import { inTurn, queuesOf } from "./file_queues.ts";
import type { TransferKey } from "./file_transfers.ts";
import { sessionFolder } from "./session_folder.ts";

const SEARCH_MS = 3 * SECOND;
/** Someone who types sends a search for each letter, and waits only for the last. */
const SUPERSEDED_SEARCH_MS = 200;
/** The protocol's limits for a chunk: in base64, and as a binary frame. */
const SMALL_CHUNK_BYTES = 48 * KIB;
const LARGE_CHUNK_BYTES = 256 * KIB;

type Request = Omit<Call<never>, "payload" | "reply">;
type ListCall = Request & Pick<Call<"c2s.workspace.files.list">, "payload" | "reply">;

export function list(call: ListCall): Promise<void> {
  return inTurn(call, "reads", async () => {
    const { folder, rootRef } = await rootOf(call, call.payload);
    const found = await call.files.list(folder, call.payload);
    await sendListing(call, { rootRef, rootLabel: folder, path: call.payload.path, ...found });
  });
}

/** As in DeepPilot, a search covers the whole project whatever its `path`, and a blank one is a listing. */
export function search(call: Call<"c2s.workspace.files.search">): Promise<void> {
  const { payload, connection, files, clock } = call;
  const query = payload.query.trim();
  if (!query) return list(call);
  const own = queuesOf(connection);
  own.newestSearch = call;
  return inTurn(call, "searches", async () => {
    const { folder, rootRef } = await rootOf(call, payload);
    const startedAt = clock.now();
    const isOverdue = () =>
      connection.frames.socket.isClosing ||
      clock.now() - startedAt > (own.newestSearch === call ? SEARCH_MS : SUPERSEDED_SEARCH_MS);
    const found = await files.search(folder, { query, hidden: payload.hidden, isOverdue });
    await sendListing(call, { rootRef, rootLabel: folder, path: "", query, ...found });
  });
}

export function stat(call: Call<"c2s.file.stat">): Promise<void> {
  return inTurn(call, "reads", async () => {
    const { folder, path } = await fileOf(call);
    call.reply({ sessionId: call.payload.sessionId, ...await call.files.stat(folder, path) });
  });
}

export function text(call: Call<"c2s.file.text">): Promise<void> {
  const { payload, connection, files, reply } = call;
  return inTurn(call, "reads", async () => {
    const { folder, path } = await fileOf(call);
    const page = { sessionId: payload.sessionId, ...await files.text(folder, path, payload) };
    await connection.sender.sendBulk(Buffer.byteLength(page.text), () => reply(page));
  });
}

export async function open(call: Call<"c2s.file.open">): Promise<void> {
  const { payload: { sessionId, transferId }, files, fileTransfers, reply } = call;
  const { info, sha256 } = await fileTransfers.open(keyOf(call), async (signal) => {
    const { folder, path } = await fileOf(call);
    signal.throwIfAborted();
    return await files.copy(folder, path, signal);
  });
  reply({ sessionId, transferId, ...info, sha256 });
}

export function read(call: Call<"c2s.file.read">): Promise<void> {
  const { payload: { sessionId, transferId, offset, binary }, connection: { sender, frames }, id, reply } = call;
  // The file is looked up only when the link has room, so that a read which waits holds no memory.
  return sender.sendBulk(0, () => {
    const data = call.fileTransfers.dataOf(keyOf(call));
    if (offset > data.length) throw new ProtocolError("E_PROTOCOL", "The offset is past the end of the file");
    // Nothing can overtake a chunk once it is written, and a large one takes seconds on a slow link. So the first chunk
    // is small, which measures the link, and later ones are large only if it is fast enough for whole pages.
    const isLarge = binary && offset > 0 && sender.maxPageBytes === PAGE_BYTES;
    const body = data.subarray(offset, offset + (isLarge ? LARGE_CHUNK_BYTES : SMALL_CHUNK_BYTES));
    if (binary) frames.send("s2c.file.chunk", { transferId, offset }, { id, body });
    else frames.send("s2c.file.chunk", { transferId, offset, data: body.toBase64() }, { id });
    reply({ sessionId, transferId, offset, bytes: body.length, eof: offset + body.length === data.length });
  });
}

export function close(call: Call<"c2s.file.close">): void {
  call.fileTransfers.close(keyOf(call));
  call.reply(call.payload);
}

/** The session's folder. Refuses a `rootRef` that was given out for another folder, or before a restart. */
async function rootOf(
  { sessions, files, connection: { deviceId } }: Request,
  { sessionId, rootRef: given }: { sessionId: string; rootRef?: string | undefined },
): Promise<{ folder: string; rootRef: string }> {
  const folder = await sessionFolder(sessions, sessionId);
  const rootRef = files.rootRef(folder, { deviceId, sessionId });
  if (given !== undefined && given !== rootRef) throw new ProtocolError("E_BUSY", PROJECT_REFUSALS.changed);
  return { folder, rootRef };
}

async function fileOf(call: Request & Pick<Call<"c2s.file.stat">, "payload">) {
  const { sessionId, ref } = call.payload;
  if (ref.kind === "deliverable") return await deliverableOf(call, { sessionId, ...ref });
  const { folder } = await rootOf(call, { sessionId, rootRef: ref.rootRef });
  return { folder, path: ref.path };
}

/**
 * A deliverable may lie outside the project. Its own folder then takes the project's place, so that a link which has
 * since replaced the file cannot lead anywhere else.
 */
async function deliverableOf(
  { sessions, entry }: Request,
  address: { sessionId: string; sourceSeq: number; fileIndex: number },
) {
  const path = await sessions.resources.pathOfDeliverable(address);
  entry?.add({ path });
  const project = sessions.catalog.folderOf(address.sessionId);
  const folder = project && isWithin(project, path) ? project : dirname(path);
  return { folder: await realFolder(folder, PROJECT_REFUSALS.noFile), path: relative(folder, path) };
}

function keyOf({ connection, payload }: Request & Pick<Call<"c2s.file.close">, "payload">): TransferKey {
  const { sessionId, transferId } = payload;
  return { deviceId: connection.deviceId, sessionId, transferId, closing: connection.frames.socket.closing };
}

/** Very long paths can make even 500 entries too large for a frame. */
function sendListing(call: ListCall, listing: FileListing): Promise<void> {
  const entries = firstPage(listing.entries);
  const truncated = listing.truncated || entries.length < listing.entries.length;
  const payload = { sessionId: call.payload.sessionId, ...listing, entries, truncated };
  return call.connection.sender.sendBulk(jsonBytes(payload), () => call.reply(payload));
}
