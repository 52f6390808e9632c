// The human-readable output of `devices`, `status` and `push test`.
import type { Fill, ListedDevice, PushTest, Status } from "../daemon/admin/api.ts";
import { MIB } from "../runtime/bytes.ts";
import { localTime, oneLine } from "../runtime/text.ts";
import { runningLines, waitingLines } from "./running/session_reports.ts";

export function deviceReport(devices: ListedDevice[]): string {
  if (devices.length === 0) return "No device is paired. Run `bridge pair --qr`.";
  return devices.map(({ deviceId, deviceName, appVersion, scopes, pairedAt, lastSeenAt, online, origin, push }) =>
    `${deviceName}\n` + table([
      ["  Id", deviceId],
      ["  App", appVersion || "unknown"],
      ["  Origin", oneLine(origin ?? "")],
      ["  Scopes", scopes.join(", ") || "none"],
      ["  Push", [push.alert && `alerts (${push.alert})`, push.widget && "widget"].filter(Boolean).join(", ")],
      ["  Paired", localTime(pairedAt)],
      ["  Last seen", online ? "online now" : lastSeenAt === null ? "never" : localTime(lastSeenAt)],
    ])
  ).join("\n\n");
}

export function statusReport(
  { dsh, devices, push, relay, tunnel, reach, activity, stores, ...status }: Status,
): string {
  const link = dsh.connected ? `connected (${dsh.api})` : `not connected: ${dsh.error}`;
  return table([
    ["Bridge", `${status.version}, running since ${localTime(status.startedAt)} (pid ${status.pid})`],
    ["Phones", `${status.url}${status.paused ? " (paused; `bridge resume` allows connections again)" : ""}`],
    ["Tunnel", tunnel ? `${tunnel.program}, ${tunnel.connected ? "connected" : `not connected: ${tunnel.error}`}` : ""],
    ["Joined", reach ? reachState(reach) : ""],
    ["Local", `http://127.0.0.1:${status.localPort}`],
    ["Pin", status.tlsFingerprint],
    ["DSH", [dsh.url, link].filter(Boolean).join(", ")],
    ["Process", dsh.pid ? `started by the bridge (pid ${dsh.pid}), and goes on when the bridge stops` : ""],
    [
      "Login",
      dsh.warning ?? (dsh.loginExpiresAt && dsh.connected ? `good until ${localTime(dsh.loginExpiresAt)}` : ""),
    ],
    ["Sessions", dsh.connected ? `${dsh.sessions}, with ${dsh.pending} waiting for an answer` : "unknown"],
    ["Running", runningLines(activity?.running ?? []).join("\n")],
    ["Waiting", waitingLines(activity?.waiting ?? []).join("\n")],
    ["Devices", `${devices.paired} paired, ${devices.online} online`],
    [
      "Relay",
      relay
        ? `${relay.url}, as "${relay.deviceId}", ${relay.connected ? "connected" : `not connected: ${relay.error}`}`
        : "",
    ],
    ["Push", pushState(push)],
    ["Push failure", pushFailure(push.lastFailure)],
    ["Data", status.dataDir],
    ["Filling up", stores ? fillWarnings(stores).join("\n") : ""],
  ]);
}

export function pushTestReport(tests: PushTest[]): string {
  return tests.map(({ deviceName, sent, message }) => `${deviceName}: ${sent ? "sent" : "not sent"}. ${message}`)
    .join("\n");
}

function reachState({ url, ready, certificateExpiresAt, error }: NonNullable<Status["reach"]>): string {
  const state = ready ? `ready, with a certificate until ${localTime(certificateExpiresAt ?? 0)}` : "not ready";
  return `${url}, ${state}${error ? `: ${error}` : ""}`;
}

function pushState({ provider, ready, preview, waiting, lastSentAt }: Status["push"]): string {
  if (provider === "none") return "off";
  return [
    provider === "apns" ? "APNs" : "push relay",
    !ready && "not enrolled (the iOS app does that when it connects)",
    preview ? "with previews" : "without previews",
    lastSentAt !== null && `last sent ${localTime(lastSentAt)}`,
    waiting > 0 && `${waiting} waiting`,
  ].filter(Boolean).join(", ");
}

function pushFailure(failure: Status["push"]["lastFailure"]): string {
  if (!failure) return "";
  return `${localTime(failure.at)}${
    failure.deviceId ? `, to ${failure.deviceId.slice(0, 8)}` : ""
  }: ${failure.message}`;
}

function fillWarnings({ journal, audit, devices, disk }: NonNullable<Status["stores"]>): string[] {
  return [
    journal.fillingUp &&
    `The prompt journal: device ${journal.deviceId?.slice(0, 8)} has made ${journal.used} of the ${journal.limit} ` +
      "sends that it may in seven days.",
    audit?.fillingUp &&
    `The audit: device ${audit.deviceId?.slice(0, 8)} has used ${percentOf(audit)}% of its room for seven days' ` +
      "Allows. Once that is full, its Allows are refused.",
    devices.fillingUp &&
    `The device registry: ${devices.used} of ${devices.limit} are paired. \`bridge devices revoke\` makes room.`,
    disk?.fillingUp &&
    `The disk: ${Math.floor((disk.limit - disk.used) / MIB)} MiB are free. On a full one no phone can prompt or pair.`,
  ].filter((line) => typeof line === "string");
}

function percentOf({ used, limit }: Fill): number {
  return Math.min(100, Math.floor(100 * used / limit));
}

/** Rows without a value are left out. A value may have several lines. */
export function table(rows: [label: string, value: string][]): string {
  const width = Math.max(...rows.map(([label]) => label.length)) + 2;
  return rows.filter(([, value]) => value)
    .map(([label, value]) => label.padEnd(width) + value.replaceAll("\n", `\n${" ".repeat(width)}`)).join("\n");
}
