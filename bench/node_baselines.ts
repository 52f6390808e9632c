// The servers in ./node, and phones for them. They run on the Node that comes with the pinned DSH.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { WebSocket } from "ws";
import { installDsh, NODE } from "../testkit/install.ts";
import { start } from "../testkit/system/process.ts";

const DIR = join(import.meta.dirname, "node");

export async function startWs(parts, dshUrl) {
  const { pid, url } = await startOnNode(parts, "ws.js", dshUrl);
  async function connect(onFrame) {
    await once(dial(parts, url).on("message", (data) => onFrame(JSON.parse(data))), "open");
  }
  return { pid, connect };
}

/** Its phones speak Socket.IO's protocol over `ws`, so that every server has the same client library. */
export async function startSocketIo(parts, dshUrl) {
  const { pid, url } = await startOnNode(parts, "socket_io.js", dshUrl);
  const [OPEN, PING, PONG, CONNECT, EVENT] = ["0", "2", "3", "40", "42"];
  async function connect(onFrame) {
    const ws = dial(parts, `${url}/socket.io/?EIO=4&transport=websocket`).on("message", (data) => {
      const packet = String(data);
      if (packet.startsWith(EVENT)) onFrame(JSON.parse(packet.slice(EVENT.length))[1]);
      else if (packet === PING) ws.send(PONG);
      else if (packet.startsWith(OPEN)) ws.send(CONNECT);
      else if (packet.startsWith(CONNECT)) ws.emit("joined", JSON.parse(packet.slice(CONNECT.length)));
    });
    const [{ pid: recoveryId }] = await once(ws, "joined");
    assert(recoveryId, "State recovery is off");
  }
  return { pid, connect };
}

function dial(parts, url) {
  return parts.adopt(new WebSocket(url), (ws) => ws.terminate());
}

async function startOnNode(parts, file, dshUrl) {
  await installDsh();
  installPackages();
  const server = parts.use(start(NODE, [join(DIR, file), dshUrl]));
  const [, url] = await server.printed(/Serving at (\S+),/);
  return { pid: server.pid, url };
}

function installPackages() {
  // Written last, so that an install that was interrupted is done again.
  const stamp = join(DIR, "node_modules/.installed");
  const lock = readFileSync(join(DIR, "package-lock.json"), "utf8");
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === lock) return;
  console.error("Installing the baselines into bench/node (once)…");
  execFileSync("npm", ["ci", "--loglevel=error"], { cwd: DIR });
  writeFileSync(stamp, lock);
}
