// What an entry of the audit holds, and how entries are laid out in files. Every later release has to read this
// format, and may add fields, actions and routes. test/store/formats/audit/ has a sample.
//
// A file is named `KIND.DEVICE.START.jsonl`. `DEVICE` is an id, `v1` or `all`, and `START` is in Unix milliseconds, as
// `time` is. A line with an `action` is an entry. Any other line adds its fields to the last entry of that file with
// the same `id`. A line that is not valid JSON was cut off, and is skipped.
//
//   {"id":1801357200000000,"time":1801357200000,"route":"v1","deviceId":"v1","action":"deny","command":"git push"}
//   {"id":1801357200000000,"outcome":"done"}
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { truncateText } from "../../runtime/text.ts";

/** A longer text keeps its start and its end, so that padding at one end cannot hide the other. */
const MAX_COMMAND_LENGTH = 8192;
const MAX_TEXT_LENGTH = 1024;
const FILE_NAME = /^(\w+)\.([\w-]+)\.(\d+)\.jsonl$/;

/** The way by which an action came. `owner` is a command of the command line. */
export type Route = "lan" | "tunnel" | "loopback" | "relay" | "v1" | "owner";

/** `unknown` is the outcome of an entry until another is recorded, so a crash cannot make it claim too much. */
export type Outcome = "done" | "refused" | "unknown";

export interface Via {
  route: Route;
  /** The peer's IP address, on the routes that tell it. */
  address?: string | undefined;
}

/** Who acted, or whom the owner's command was about. */
export interface Actor extends Via {
  deviceId?: string | undefined;
  /** As of that time. A device can change it at each login. */
  deviceName?: string | undefined;
}

export interface Details {
  sessionId?: string | undefined;
  tool?: string | undefined;
  command?: string | undefined;
  path?: string | undefined;
  scopes?: readonly string[] | undefined;
  /** A few words of the bridge's or DSH's, such as the name of a mode. Never what a person has written. */
  detail?: string | undefined;
}

export type AccessAction = "pair" | "revoke" | "scopes" | "pause" | "resume" | "restore";

export interface Action extends Details {
  action:
    | AccessAction
    | ("allow" | "deny" | "answer" | "mode" | "command" | "prompt" | "queue" | "stop" | "goal" | "schedule")
    | ("session" | "model" | "upload" | "download" | "view" | "export" | "dropped");
}

interface Entry extends Actor, Action {
  time: number;
  outcome: Outcome;
}

/** An action must not go ahead, since it cannot be recorded: the disk fails, or the device has used up its share. */
export class AuditError extends Error {
  override readonly name = "AuditError";

  constructor(readonly reason: "disk" | "share") {
    super("The audit cannot be written");
  }
}

/** The entries of one kind and one device form a series of files, each named by the time at which it was started. */
export interface AuditFile {
  path: string;
  kind: string;
  deviceId: string;
  startedAt: number;
}

export function auditDir(dataDir: string): string {
  return join(dataDir, "audit");
}

export function auditFile(dir: string, name: Omit<AuditFile, "path">): AuditFile {
  return { ...name, path: join(dir, `${name.kind}.${name.deviceId}.${name.startedAt}.jsonl`) };
}

/** Oldest first. */
export function auditFiles(dir: string): AuditFile[] {
  return (unlessMissing(() => readdirSync(dir)) ?? []).flatMap((name) => {
    const [, kind, deviceId, startedAt] = FILE_NAME.exec(name) ?? [];
    return kind && deviceId ? [{ path: join(dir, name), kind, deviceId, startedAt: Number(startedAt) }] : [];
  }).sort((a, b) => a.startedAt - b.startedAt);
}

/** The bridge deletes files while a command reads them, and the owner may delete any while the bridge runs. */
export function unlessMissing<T>(use: () => T): T | undefined {
  try {
    return use();
  } catch (error) {
    if ((error as { code?: string }).code !== "ENOENT") throw error;
  }
}

/**
 * An entry, or what is added to the entry with that `id`. The line break comes first, so that a write which was cut off
 * is never valid JSON and never runs into the next one.
 */
export function lineOf(fields: Partial<Entry> & { id: number }): string {
  const bounded = (name: string, value: unknown) =>
    typeof value === "string" ? shortened(value, name === "command" ? MAX_COMMAND_LENGTH : MAX_TEXT_LENGTH) : value;
  return `\n${JSON.stringify(fields, bounded)}`;
}

function shortened(text: string, length: number): string {
  if (text.length <= length) return text;
  const [start, end] = [truncateText(text, length / 2), text.slice(-length / 2).toWellFormed()];
  return `${start}[… ${text.length - start.length - end.length} characters left out …]${end}`;
}
