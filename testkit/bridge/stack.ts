// A "stack" is the setup for end-to-end tests: a scripted model, a real DSH and `bridge serve`, with a paired phone.
import assert from "node:assert/strict";
import { join } from "node:path";
import { openDesktop } from "../dsh/desktop/desktop.ts";
import { startFront } from "../dsh/front/front.ts";
import { startDsh } from "../dsh/real_dsh.ts";
import { HOSTS } from "../dsh/versions.ts";
import { eventually } from "../inbox.ts";
import { startModel } from "../model/server.ts";
import { call } from "../v2/phone.ts";
import { commands, tempDir } from "./cli.ts";

export { HOSTS, testEachHost } from "../dsh/versions.ts";

/**
 * The phone is connected as `socket`. `host` is one of `HOSTS`. `route` maps DSH's URL to the one that the bridge is
 * given, so that a test can put a faulty link in between. If a front (the stand-in for a newer DSH's API) is used,
 * disposal fails when the bridge has broken that API's rules.
 */
export async function startStack(
  { host = HOSTS[0], bridgeEnv, bridgeFlags = [], route = (url) => url, ...dshOptions } = {},
) {
  await using parts = new AsyncDisposableStack();
  const root = parts.use(tempDir()).path;
  const model = parts.adopt(startModel(), (model) => model.stop());
  const cli = commands(join(root, "data"));
  const secret = crypto.randomUUID();
  const fronts = [];
  const stack = {
    root,
    model,
    cli,
    /** After a stop, DSH comes back on the same home and port, with a new token in `dshUrl` if it has tokens. */
    async startDsh() {
      const { command, front: mode } = host;
      stack.dsh = await startDsh({ root, modelUrl: model.url, port: stack.dsh?.port, command, ...dshOptions });
      if (mode) {
        stack.front = await startFront({ upstream: stack.dsh.url, mode, port: stack.front?.port, secret });
        fronts.push(stack.front);
      }
      stack.dshUrl = (stack.front ?? stack.dsh).url;
      stack.desktop = await openDesktop(stack.dshUrl);
    },
    async stopDsh() {
      await stack.desktop?.close();
      await stack.front?.stop();
      await stack.dsh?.stop();
    },
    /** Only the first start is given the token, so the others depend on the cookie that it stored. */
    async startBridge({ waitForDsh = true } = {}) {
      const dshUrl = route(stack.bridge ? new URL(stack.dshUrl).origin : stack.dshUrl);
      stack.bridge = await cli.serveWith(["--dsh-url", dshUrl, ...bridgeFlags], bridgeEnv);
      if (waitForDsh) await stack.linked(true);
    },
    linked: (up) => eventually(async () => (await call(`${stack.bridge.url}/phone/health`)).body.dataPlane === up),
    async pairPhone(...args) {
      return phones.use(await cli.pairPhone(...args));
    },
    /** A new session, open on `socket` unless told otherwise. */
    async session({ open = true } = {}) {
      const { sessionId } = await stack.socket.ask("c2s.session.create", { cwd: stack.dsh.project });
      if (open) await stack.socket.open(sessionId);
      return sessionId;
    },
    prompt: (sessionId, text, more) => stack.socket.ask("c2s.session.sendPrompt", { sessionId, text, ...more }),
    /** Plays a whole turn in an open session, and returns the data of its `turn.end`. */
    async turn(sessionId, text, more) {
      await stack.prompt(sessionId, text, more);
      return (await stack.socket.event(sessionId, "turn.end")).data;
    },
  };
  parts.defer(() => assert.deepEqual(fronts.flatMap(({ violations }) => violations), []));
  parts.defer(() => Promise.all([stack.bridge?.stop(), stack.stopDsh()]));
  const phones = parts.use(new AsyncDisposableStack());
  await stack.startDsh();
  await stack.startBridge();
  stack.phone = await stack.pairPhone("First phone");
  stack.socket = await stack.phone.connect();
  const running = parts.move();
  return Object.assign(stack, { [Symbol.asyncDispose]: () => running.disposeAsync() });
}
