// The result of one check of `bridge doctor`, and the text and JSON reports that list the results.
import { oneLine, withoutTokens } from "../../runtime/text.ts";
import { VERSION } from "../../runtime/version.ts";

/** `summary` and `advice` go into bug reports, so they hold only fixed words and numbers. */
export interface Finding {
  result: "ok" | "warning" | "failed" | "skipped";
  summary: string;
  advice?: string;
  /** Addresses, paths and what other programs said. Only its error code goes into the JSON. */
  detail?: string | undefined;
}

const CHECK_LABELS = {
  dataDir: "Data",
  bridge: "Bridge",
  ports: "Ports",
  dsh: "DSH",
  address: "LAN",
  publicUrl: "Public",
  relay: "Relay",
  push: "Push",
  reach: "Joined",
};

export type Findings = Record<keyof typeof CHECK_LABELS, Finding>;

const ERROR_CODE = new RegExp(
  [
    /\bE(CONN(REFUSED|RESET)|NOTFOUND|AI_AGAIN|TIMEDOUT|(HOST|NET)UNREACH|ADDR(INUSE|NOTAVAIL)|ACCES|NOSPC|ROFS)\b/,
    /\b(HTTP|answered|response:|closed with|os error) \d{1,4}\b/,
  ].map(({ source }) => source).join("|"),
);

export function ok(summary: string, detail?: string): Finding {
  return { result: "ok", summary, detail };
}

export function skipped(summary: string): Finding {
  return { result: "skipped", summary };
}

export function warning(summary: string, advice: string, detail?: string): Finding {
  return { result: "warning", summary, advice, detail };
}

export function failed(summary: string, advice: string, detail?: string): Finding {
  return { result: "failed", summary, advice, detail };
}

export function textReport(findings: Findings): string {
  return Object.entries(CHECK_LABELS).flatMap(([name, label]) => {
    const { result, summary, advice, detail } = findings[name as keyof Findings];
    const more = [detail && oneLine(withoutTokens(detail)), advice && `→ ${advice}`].filter(Boolean);
    const mark = result === "failed" ? "FAILED" : result;
    return [`${mark.padEnd(8)} ${label.padEnd(7)} ${summary}`, ...more.map((line) => " ".repeat(17) + line)];
  }).join("\n");
}

export function jsonReport(findings: Findings) {
  const checks = Object.keys(CHECK_LABELS).map((name) => {
    const { detail = "", ...finding } = findings[name as keyof Findings];
    return { name, ...finding, code: finding.advice && ERROR_CODE.exec(detail)?.[0] };
  });
  const runtime = `Deno ${Deno.version.deno}${Deno.build.standalone ? ", compiled" : ""}`;
  const isOk = checks.every(({ result }) => result !== "failed");
  return { ok: isOk, version: VERSION, platform: Deno.build.target, runtime, checks };
}
