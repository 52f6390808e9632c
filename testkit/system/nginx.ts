// Starts a real nginx for tests and benchmarks.
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { tempDir } from "../bridge/cli.ts";
import { start } from "./process.ts";
import { findProgram, startOnFreePort } from "./programs.ts";

export const NGINX = findProgram("nginx");
const LOAD_STREAM = NGINX && loadStream();
/** Whether nginx is installed, with `stream` and `ssl_preread`. */
export const NGINX_STREAM = LOAD_STREAM !== undefined;

/** The directive that loads the stream module: empty if it is built in, and undefined if it is missing. */
function loadStream() {
  const build = new TextDecoder().decode(new Deno.Command(NGINX, { args: ["-V"] }).outputSync().stderr);
  if (!build.includes("--with-stream_ssl_preread_module")) return undefined;
  if (!build.includes("--with-stream=dynamic")) return "";
  const module = join(/--modules-path=(\S+)/.exec(build)?.[1] ?? "/usr/local/nginx/modules", "ngx_stream_module.so");
  return existsSync(module) ? `load_module ${module};` : undefined;
}

/**
 * `blocksOf(port)` gives `{ http }`, `{ stream }` or both: the text inside those blocks, which must listen at that port
 * of 127.0.0.1. nginx runs as one process, which is its own worker, so `pid` is the one to measure.
 */
export async function startNginx(blocksOf, { connections = 512 } = {}) {
  await using parts = new AsyncDisposableStack();
  const dir = parts.use(tempDir()).path;
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((name) => `${name}_temp_path ${name};`);
  const server = parts.use(
    await startOnFreePort((port) => {
      const { http, stream } = blocksOf(port);
      const config = [
        stream && LOAD_STREAM,
        `daemon off; master_process off; pid pid; error_log stderr info; events { worker_connections ${connections}; }`,
        http && `http { access_log off; ${temporary.join(" ")}\n${http}\n}`,
        stream && `stream {\n${stream}\n}`,
      ];
      writeFileSync(join(dir, "nginx.conf"), config.filter(Boolean).join("\n"));
      return start(NGINX, ["-p", dir, "-e", "stderr", "-c", "nginx.conf"]);
    }, /using the "\w+" event method/),
  );
  const running = parts.move();
  return { ...server, [Symbol.asyncDispose]: () => running.disposeAsync() };
}
