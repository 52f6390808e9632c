// `bridge audit`, which lists what devices did. It reads the audit's files itself, so it needs no running bridge.
import { existsSync } from "node:fs";
import { markInvisible, oneLine } from "../runtime/text.ts";
import { UsageError } from "../runtime/usage_error.ts";
import { auditDir } from "../store/audit/entry.ts";
import { readAudit, type StoredEntry } from "../store/audit/read.ts";
import { storePath } from "../store/store.ts";
import { jsonForTerminal } from "./terminal_json.ts";
import type { parseTime } from "./times.ts";

const SHOWN_ID_LENGTH = 8;

interface Flags {
  dataDir: string;
  json?: boolean;
  device?: string;
  session?: string;
  since?: ReturnType<typeof parseTime>;
  until?: ReturnType<typeof parseTime>;
}

export function audit({ dataDir, json, device, session, since, until }: Flags): void {
  const [from, to] = [since?.from ?? -Infinity, until?.to ?? Infinity];
  if (from > to) throw new UsageError("--since is later than --until");
  if (!existsSync(auditDir(dataDir)) && !existsSync(storePath(dataDir))) {
    console.error(`No bridge has used ${oneLine(dataDir)}. Give the --data-dir that \`serve\` has.`);
  }
  const deviceIds = device === undefined ? undefined : devicesCalled(device, dataDir);
  const entries = readAudit(dataDir).filter((entry) =>
    entry.time >= from && entry.time <= to && (deviceIds?.has(entry.deviceId) ?? true) &&
    (session === undefined || isSession(entry.sessionId ?? "", session.trim()))
  ).toArray().sort((a, b) => a.time - b.time || a.id - b.id);
  if (json) return console.log(jsonForTerminal(entries.map(({ id: _, ...entry }) => entry)));
  if (entries.length === 0) console.log("The audit has no such entries.");
  for (const entry of entries) console.log(lineOf(entry));
}

/**
 * The ids of the devices that have ever had this name, or whose id starts so. Failing those, a part of a name will do.
 * All that match count, since a device can take another's name.
 */
function devicesCalled(typed: string, dataDir: string): Set<string | undefined> {
  const plain = (name: string) => oneLine(name).normalize("NFKC").toLowerCase().replaceAll("’", "'");
  const [start, name] = [typed.trim(), plain(typed)];
  if (!start) throw new UsageError("--device needs a device's name, or the start of its id");
  const [exact, partial] = [new Set<string>(), new Set<string>()];
  for (const { deviceId, deviceName = "" } of readAudit(dataDir)) {
    if (deviceId === undefined) continue;
    if (deviceId.startsWith(start) || plain(deviceName) === name) exact.add(deviceId);
    else if (plain(deviceName).includes(name)) partial.add(deviceId);
  }
  const found = exact.size > 0 ? exact : partial;
  if (found.size === 0) console.error(`No device in the audit has the name or id "${oneLine(typed)}".`);
  return found;
}

/** DSH's ids begin with "session-", which people leave out. */
function isSession(sessionId: string, start: string): boolean {
  return sessionId !== "" && (sessionId.startsWith(start) || sessionId.startsWith(`session-${start}`));
}

/** The bridge's own words come first. What a device or the model chose comes after them, and cannot pass for them. */
function lineOf(entry: StoredEntry): string {
  const { time, route, address, deviceId = "", deviceName, action, outcome, sessionId, scopes, path, detail } = entry;
  const localTime = new Date(time - new Date(time).getTimezoneOffset() * 60_000).toISOString();
  const columns = [
    localTime.slice(0, 19).replace("T", " "),
    shown(route).padEnd(8),
    shown(action).padEnd(8),
    shown(outcome).padEnd(7),
    shown(deviceId.slice(0, SHOWN_ID_LENGTH)).padEnd(SHOWN_ID_LENGTH),
  ];
  const details = [
    deviceName && JSON.stringify(shown(deviceName)),
    address && `from ${word(address)}`,
    sessionId && `in ${word(sessionId)}`,
    scopes && (scopes.map(word).join(", ") || "no scopes"),
    path && word(path),
    detail && `(${shown(detail)})`,
    [entry.tool && word(entry.tool), entry.command && shown(entry.command)].filter(Boolean).join(": "),
  ];
  return [...columns, ...details.filter(Boolean)].join("  ").trimEnd();
}

/** A line break separates two commands, so it must not read as a space. */
function shown(text: string): string {
  return oneLine(markInvisible(text).replaceAll("\n", " ⏎ "));
}

/** In quotes if it could be taken for more than one field. */
function word(text: string): string {
  return /^[\p{L}\p{N}_./:@~+-]+$/u.test(shown(text)) ? shown(text) : JSON.stringify(shown(text));
}
