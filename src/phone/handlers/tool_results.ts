// The requests that fetch what a tool call's row leaves out. Their replies let smaller frames, such as an approval, go
// first.
import { jsonBytes, KIB } from "../../runtime/bytes.ts";
import type { Call } from "./call.ts";
import { sendDiffPage } from "./diff_pages.ts";

/** The first page of an output fills a screen, and takes a third of a second at 50 KB/s. */
const FIRST_PAGE_BYTES = 16 * KIB;
const LATER_PAGE_BYTES = 64 * KIB;
/** Room for a page's other fields and its envelope. */
const ENVELOPE_BYTES = 512;

export async function detail({ payload, sessions, connection, reply }: Call<"c2s.session.toolDetail">): Promise<void> {
  const detail = await sessions.toolResults.detail(payload);
  await connection.sender.sendBulk(jsonBytes(detail), () => reply(detail));
}

export async function output({ payload, sessions, connection, reply }: Call<"c2s.session.toolOutput">): Promise<void> {
  const { sender } = connection;
  // An approval cannot overtake a page that is on its way, so a page is well below what the link takes at once.
  const bytes = payload.offset === 0 ? FIRST_PAGE_BYTES : Math.min(LATER_PAGE_BYTES, sender.maxPageBytes / 2);
  const page = await sessions.toolResults.output(payload, Math.floor(bytes) - ENVELOPE_BYTES);
  await sender.sendBulk(jsonBytes(page), () => reply(page));
}

export async function diff(call: Call<"c2s.session.toolDiff">): Promise<void> {
  await sendDiffPage(await call.sessions.toolResults.diff(call.payload), call.payload.offset, call);
}
