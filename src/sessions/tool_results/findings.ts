// What a read or a search found, as lines and matches. DSH's own tools report that in a result's `meta`. The text is
// parsed for `str_replace_editor`, which has no `meta`, and for any result that has lost it.
import * as z from "zod";
import { splitSpillNotice } from "../../host/result_markers.ts";
import type { ToolDetail } from "../../protocol/tool_results.ts";
import type { Result } from "../log_events.ts";
import { plainResult } from "../tool_text.ts";

const ReadMeta = z.object({ offset: z.int(), lines: z.array(z.object({ text: z.string() })), totalLines: z.int() });
const Match = z.object({ lineNumber: z.int(), line: z.string() })
  .transform(({ lineNumber, line }) => ({ line: lineNumber, text: line }));
const SearchMeta = z.union([
  z.object({ files: z.array(z.object({ path: z.string(), matches: z.array(Match) })), total: z.int() }),
  z.object({ paths: z.array(z.string()), total: z.int() })
    .transform(({ paths, total }) => ({ files: paths.map((path) => ({ path, matches: [] })), total })),
]);

const VIEW_HEADER = /^Here's the content of .* \(which has a total of (\d+) lines\).*:\n/;
const READ_FOOTER = /\n\((?:End of file - total (\d+) lines|Showing lines \d+-\d+ of (\d+)\..*|Output capped\..*)\)$/;

/** Undefined for what is not a file's lines, such as the listing of a folder. */
export function linesRead({ meta, text }: Result): ToolDetail["read"] {
  const read = ReadMeta.safeParse(meta).data;
  if (read) return { firstLine: read.offset, lines: read.lines.map(({ text }) => text), totalLines: read.totalLines };
  const plain = plainResult(text);
  const [header, footer] = [VIEW_HEADER.exec(plain), READ_FOOTER.exec(plain)];
  if (!header && !footer) return undefined;
  const numbered = plain.split(/\r?\n/).map((line) => /^ *(\d+)[: ] (.*)$/s.exec(line)).filter((match) => !!match);
  const firstLine = Number(numbered[0]?.[1] ?? 1);
  const lines = numbered.map(([, , text = ""]) => text);
  const lastLine = firstLine + lines.length - 1;
  const totalLines = Number(header?.[1] ?? footer?.[1] ?? footer?.[2] ?? lastLine);
  // `str_replace_editor` counts the nothing after a file's last line break as one more line.
  const hasExtraLine = header && lastLine === totalLines && lines.at(-1) === "";
  return hasExtraLine
    ? { firstLine, lines: lines.slice(0, -1), totalLines: totalLines - 1 }
    : { firstLine, lines, totalLines };
}

export function matchesFound({ meta, text }: Result): ToolDetail["search"] {
  const search = SearchMeta.safeParse(meta).data;
  if (search) return search;
  if (/^No (matches|files) found$/.test(text)) return { files: [], total: 0 };
  const [, total] = /^Found (?:\d+ of )?(\d+) match/.exec(text) ?? [];
  if (!total) return undefined;
  const files = splitSpillNotice(text).kept.split("\n\n").map((section) => {
    const [path = "", ...lines] = section.split("\n");
    const matches = lines.map((line) => /^Line (\d+): (.*)$/s.exec(line)).filter((match) => !!match);
    return { path, matches: matches.map(([, line, text = ""]) => ({ line: Number(line), text })) };
  });
  return { files: files.filter(({ matches }) => matches.length > 0), total: Number(total) };
}
