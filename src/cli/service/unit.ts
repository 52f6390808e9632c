// Writes a service as a systemd unit. Each setting has its own quoting rules: see systemd.syntax(7) and
// systemd.service(5).
import { RESTART_DELAY_SECONDS, type Service, STOP_SECONDS } from "./manager.ts";
import { refuseCharacters } from "./quoting.ts";

/** systemd takes these for broken UTF-8, and drops the line. */
const NOT_TEXT = /[\0\p{Cs}\p{Noncharacter_Code_Point}]/u;
/**
 * A program whose path has one of these is started through a shell. systemd refuses quotes and backslashes in that path
 * however they are escaped, and does not turn `$$` back into `$` there.
 */
const NOT_IN_PROGRAM = /["'\\$*?[\p{Cc}]/u;

export function renderUnit(service: Service): string {
  return `# Written by \`bridge service install\`, which replaces it.
[Unit]
Description=DSH bridge
StartLimitIntervalSec=0

[Service]
${processLines(service)}
SyslogIdentifier=dsh-bridge
Restart=on-failure
RestartSec=${RESTART_DELAY_SECONDS}
# Wrong flags do not mend themselves.
RestartPreventExitStatus=2
TimeoutStopSec=${STOP_SECONDS}
# A DSH that the bridge started outlives it, and a command of DSH's that runs out of memory stops neither.
KillMode=process
OOMPolicy=continue

[Install]
WantedBy=default.target
`;
}

/** The lines of a `[Service]` section that say what to run, in which folder and with which variables. */
export function processLines({ argv, env, cwd }: Service): string {
  const words = NOT_IN_PROGRAM.test(argv[0] ?? "") ? ["/bin/sh", "-c", 'exec "$0" "$@"', ...argv] : argv;
  return [
    `ExecStart=${words.map((word) => quoted(word).replaceAll("$", () => "$$")).join(" \\\n  ")}`,
    `WorkingDirectory=${directory(cwd)}`,
    ...Object.entries(env).map(([name, value]) => `Environment=${quoted(`${name}=${value}`)}`),
  ].join("\n");
}

/** The reverse of {@link processLines}, for the command line alone. */
export function argvInUnit(text: string): string[] {
  const line = /(?:^|\n)ExecStart=((?:\\\n|[^\n])*)/.exec(text)?.[1] ?? "";
  return Array.from(
    line.matchAll(/"((?:\\.|[^"\\])*)"/g),
    ([, word = ""]) =>
      word.replace(
        /\\x([\da-f]{2})|\\.|%%|\$\$/g,
        (escape, hex) => hex ? String.fromCharCode(parseInt(hex, 16)) : escape.slice(1),
      ),
  );
}

/** A path for a setting such as `ReadWritePaths=`, which takes quotes but has no escape for a control character. */
export function quotedPath(path: string): string {
  return quoted(refuseCharacters(/\p{Cc}/u, path, "A path in a systemd unit"));
}

function quoted(text: string): string {
  const escaped = refuseCharacters(NOT_TEXT, text, "A systemd unit").replace(/["\\]/g, "\\$&").replaceAll("%", "%%")
    .replace(/[\p{Cc}&&\p{ASCII}]/gv, (control) => `\\x${control.charCodeAt(0).toString(16).padStart(2, "0")}`);
  return `"${escaped}"`;
}

/**
 * `WorkingDirectory=` takes no quotes or escapes. A trailing space would be trimmed, and a trailing backslash would
 * join the next line, so a slash is added after either.
 */
function directory(path: string): string {
  for (const characters of [NOT_TEXT, /\p{Cc}/u]) {
    refuseCharacters(characters, path, "A systemd unit's working directory");
  }
  return path.replaceAll("%", "%%").replace(/[ \\]$/, "$&/");
}
