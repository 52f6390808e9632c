// Reads the audit's files. It needs no lock, since they are only appended to and deleted.
import { readFileSync } from "node:fs";
import * as z from "zod";
import { parseJson } from "../../runtime/bytes.ts";
import { auditDir, auditFiles, unlessMissing } from "./entry.ts";

const Line = z.looseObject({ id: z.number() });
const text = z.string().optional();
/** A later release may have more fields, actions, routes and outcomes. */
const StoredEntry = z.looseObject({
  id: z.number(),
  time: z.number().min(0).max(8.64e15),
  route: z.string(),
  address: text,
  deviceId: text,
  deviceName: text,
  action: z.string(),
  outcome: z.string().default("unknown"),
  sessionId: text,
  tool: text,
  command: text,
  path: text,
  scopes: z.array(z.string()).optional(),
  detail: text,
});
export type StoredEntry = z.infer<typeof StoredEntry>;

/** A file at a time, and so not in the order of time. A line that is cut off or damaged is left out. */
export function* readAudit(dataDir: string): Generator<StoredEntry> {
  for (const { path } of auditFiles(auditDir(dataDir))) {
    const entries: object[] = [];
    const byId = new Map<number, object>();
    for (const json of unlessMissing(() => readFileSync(path, "utf8"))?.split("\n") ?? []) {
      // After a power cut, a file can end in zeros where its last write should be.
      const line = Line.safeParse(parseJson(json.replaceAll("\0", ""))).data;
      if (line && "action" in line) {
        entries.push(line);
        byId.set(line.id, line);
      } else if (line) Object.assign(byId.get(line.id) ?? {}, line);
    }
    yield* entries.flatMap((entry) => StoredEntry.safeParse(entry).data ?? []);
  }
}
