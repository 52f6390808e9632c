// Writes a service as a launchd property list: see launchd.plist(5).
import { RESTART_DELAY_SECONDS, type Service, STOP_SECONDS } from "./manager.ts";
import { refuseCharacters } from "./quoting.ts";

/** Characters that XML 1.0 cannot hold, even as a character reference. */
const NOT_XML = /[^\t\n\r -\uD7FF\uE000-\uFFFD\u{10000}-\u{10FFFF}]/u;
/** A parser would turn a bare carriage return into a line feed. */
const REFERENCES: Record<string, string> = { "&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;" };

type Value = string | number | boolean | Value[] | { [key: string]: Value };

export function renderPlist(
  { argv, env, cwd }: Service,
  { label, logPath }: { label: string; logPath: string },
): string {
  const job = {
    Label: label,
    ProgramArguments: argv,
    EnvironmentVariables: env,
    WorkingDirectory: cwd,
    StandardOutPath: logPath,
    StandardErrorPath: logPath,
    RunAtLoad: true,
    KeepAlive: { SuccessfulExit: false },
    ThrottleInterval: RESTART_DELAY_SECONDS,
    ExitTimeOut: STOP_SECONDS,
    // A DSH that the bridge started must keep running when the bridge stops.
    AbandonProcessGroup: true,
    // Any other type throttles the CPU and disk of the job, and so of DSH and every command that it runs.
    ProcessType: "Interactive",
  };
  return `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<!-- Written by \`bridge service install\`, which replaces it. -->
<plist version="1.0">
${lines(job).join("\n")}
</plist>
`;
}

/** The reverse of {@link renderPlist}, for the command line alone. */
export function argvInPlist(text: string): string[] {
  const array = /<key>ProgramArguments<\/key>\s*<array>(.*?)<\/array>/s.exec(text)?.[1] ?? "";
  const signOf = (reference: string) => Object.keys(REFERENCES).find((sign) => REFERENCES[sign] === reference);
  return Array.from(
    array.matchAll(/<string>([^<]*)<\/string>/g),
    ([, word = ""]) => word.replace(/&[#\w]+;/g, (reference) => signOf(reference) ?? reference),
  );
}

function lines(value: Value): string[] {
  const nested = (tag: string, inner: string[]) => [`<${tag}>`, ...inner.map((line) => `  ${line}`), `</${tag}>`];
  if (typeof value === "boolean") return [`<${value}/>`];
  if (typeof value === "number") return [`<integer>${value}</integer>`];
  if (typeof value === "string") return [`<string>${escaped(value)}</string>`];
  if (Array.isArray(value)) return nested("array", value.flatMap(lines));
  return nested("dict", Object.entries(value).flatMap(([key, item]) => [`<key>${escaped(key)}</key>`, ...lines(item)]));
}

function escaped(text: string): string {
  return refuseCharacters(NOT_XML, text, "A launchd property list").replace(
    /[&<>\r]/g,
    (sign) => REFERENCES[sign] ?? sign,
  );
}
