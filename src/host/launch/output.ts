// Keeps what a DSH that the bridge started prints: a bounded log without tokens, and apart from it the line with DSH's
// URL. A small shell process writes both, because DSH goes on printing while no bridge runs.
import { type ChildProcess, spawn } from "node:child_process";
import { Buffer } from "node:buffer";
import { once } from "node:events";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { readSmallFile, writePrivately } from "../../runtime/files.ts";
import { MAX_LOG_BYTES, MAX_LOG_LINE_LENGTH } from "../../runtime/log.ts";
import { oneLine, withoutTokens } from "../../runtime/text.ts";

const LOG = "dsh.out";
const OLDER_LOG = `${LOG}.1`;
const URL_FILE = "dsh.url";
const MAX_URL_LINES = 8;
const SHOWN_LENGTH = 1500;

/**
 * It runs in the data directory. No signal or failed write ends it before its input does, since that would break DSH's
 * stdout. It uses `read`, because `awk` and `sed` hold back lines on some systems until a buffer is full.
 */
const WRITER_SCRIPT = `trap '' HUP INT QUIT TERM
umask 077
size=0 urls=0
while IFS= read -r rest || [ -n "$rest" ]; do
  [ \${#rest} -le ${MAX_LOG_LINE_LENGTH} ] || rest=$(printf %.${MAX_LOG_LINE_LENGTH}s "$rest")
  case $rest in *'dsh web:'*http*)
    [ $((urls += 1)) -gt ${MAX_URL_LINES} ] || printf '%s\\n' "$rest" >>${URL_FILE}
  esac
  line=
  while case $rest in *[Tt][Oo][Kk][Ee][Nn]=*) true;; *) false;; esac; do
    line="$line\${rest%%[Tt][Oo][Kk][Ee][Nn]=*}token=…"
    rest=\${rest#*[Tt][Oo][Kk][Ee][Nn]=}
    rest=\${rest#"\${rest%%[\\ \\"\\'\\&\\)]*}"}
  done
  line=$line$rest
  if [ $((size += \${#line} + 1)) -gt ${MAX_LOG_BYTES} ]; then
    mv -f ${LOG} ${OLDER_LOG} || true >${LOG}
    size=$((\${#line} + 1))
  fi
  printf '%s\\n' "$line" >>${LOG}
done`;

export class DshOutput {
  readonly #dataDir: string;

  constructor(dataDir: string) {
    this.#dataDir = dataDir;
  }

  /** Discards the last DSH's output, and starts the process whose stdin takes that of the next. */
  async startWriter(path = ""): Promise<ChildProcess> {
    for (const name of [LOG, OLDER_LOG, URL_FILE]) rmSync(this.#path(name), { force: true });
    writeFileSync(this.#path(LOG), "", { mode: 0o600 });
    const writer = spawn("/bin/sh", ["-c", WRITER_SCRIPT], {
      cwd: this.#dataDir,
      // In the C locale the shell counts bytes.
      env: { PATH: `/usr/bin:/bin:${path}`, LC_ALL: "C" },
      detached: true,
      stdio: ["pipe", "ignore", "ignore"],
    });
    await once(writer, "spawn");
    writer.unref();
    return writer;
  }

  /** The URL that the latest DSH has printed, token and all. */
  async url(): Promise<URL | null> {
    return urlIn(await this.#read(URL_FILE));
  }

  /** The end of the log, on one line. */
  async lastLines(): Promise<string> {
    const text = await this.#read(OLDER_LOG) + await this.#read(LOG);
    return oneLine(withoutTokens(stripVTControlCharacters(text))).slice(-SHOWN_LENGTH);
  }

  /**
   * A DSH that an earlier release started prints straight into the log. This moves its URL out of there. The token is
   * overwritten in place, because that DSH still has the file open at its own offset.
   */
  async moveUrlFromLog(): Promise<void> {
    if (await this.url()) return;
    const url = urlIn(await this.#read(LOG));
    // The writer hides a token as "…", and the lines below as dots.
    if (!url || /^[….]+$/.test(url.searchParams.get("token") ?? "")) return;
    writePrivately(this.#path(URL_FILE), `dsh web: ${url}\n`);
    using file = await Deno.open(this.#path(LOG), { read: true, write: true });
    const start = Buffer.alloc(MAX_LOG_BYTES);
    const text = start.toString("latin1", 0, await file.read(start) ?? 0);
    for (const { 0: token, index } of text.matchAll(/(?<=token=)[^\s'"&)]+/gi)) {
      await file.seek(index, Deno.SeekMode.Start);
      await file.write(Buffer.alloc(token.length, "."));
    }
  }

  #path(name: string): string {
    return join(this.#dataDir, name);
  }

  #read(name: string): Promise<string> {
    return readSmallFile(this.#path(name), "DSH's output", MAX_LOG_BYTES).catch(() => "");
  }
}

function urlIn(text: string): URL | null {
  return URL.parse(/^dsh web: (http\S+)\s/m.exec(stripVTControlCharacters(text))?.[1] ?? "");
}
