// Sends a diff a page at a time, for the requests that show one. Pages are small, so that on a slow link the first
// screen comes soon and an approval can pass between two of them.
import type { Diff, DiffLine, DiffPage } from "../../protocol/diffs.ts";
import { KIB } from "../../runtime/bytes.ts";
import { truncateText } from "../../runtime/text.ts";
import { firstPage } from "../../sessions/truncate.ts";
import type { PhoneConnection } from "../connection/phone_connection.ts";
import { ProtocolError } from "../errors.ts";

/** DeepPilot's limits. */
const MAX_PAGE_LINES = 300;
const MAX_LINE_LENGTH = 8192;
const MAX_PAGE_BYTES = 32 * KIB;

export function sendDiffPage(
  { lines: all, ...diff }: Diff,
  offset: number,
  { connection, reply }: { connection: PhoneConnection; reply(page: DiffPage): void },
): Promise<void> {
  if (offset > all.length) throw new ProtocolError("E_PROTOCOL", "offset: Is past the end of the diff");
  const lines = firstPage(all.slice(offset, offset + MAX_PAGE_LINES).map(truncateLine), MAX_PAGE_BYTES);
  const nextOffset = offset + lines.length;
  const page = { ...diff, lines, totalLines: all.length, ...nextOffset < all.length && { nextOffset } };
  return connection.sender.sendBulk(MAX_PAGE_BYTES, () => reply(page));
}

function truncateLine(line: DiffLine): DiffLine {
  if (line.text.length <= MAX_LINE_LENGTH) return line;
  return { ...line, text: truncateText(line.text, MAX_LINE_LENGTH), truncated: true };
}
