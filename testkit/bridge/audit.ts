// Reads a data directory's audit for tests, without starting the command line.
import { readAudit } from "../../src/store/audit/read.ts";
import { toolCall, turnStart } from "../dsh/log_events.ts";

/** Oldest first. */
export function auditOf({ dataDir }) {
  return [...readAudit(dataDir)].sort((a, b) => a.id - b.id);
}

/** Each entry as one short line, such as "allow done s1 rm -rf build". */
export function auditLines(lab) {
  return auditOf(lab).map(({ action, outcome, sessionId, command, path, detail }) =>
    [action, outcome, sessionId, command ?? path, detail].filter(Boolean).join(" ")
  );
}

/** Has a fake DSH ask whether it may run `command` in session s1. Returns the request's id. */
export function askToRun(dsh, command) {
  const id = crypto.randomUUID();
  dsh.log("s1", turnStart(), toolCall(id, command));
  dsh.askApproval("s1", id, id);
  return id;
}
