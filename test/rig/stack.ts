import { join } from "node:path";
import { commands, tempDir } from "./cli.ts";
import { openDesktop } from "./desktop.ts";
import { startDsh } from "./dsh.ts";
import { eventually } from "./inbox.ts";
import { startModel } from "./model.ts";
import { call } from "./phone.ts";

/** The scripted model, the real DSH and `bridge serve`, with one phone connected as `socket`. */
export async function startStack(dshOptions = {}) {
  await using parts = new AsyncDisposableStack();
  const root = parts.use(tempDir()).path;
  const model = parts.adopt(startModel(), (model) => model.stop());
  const cli = commands(join(root, "data"));
  const stack = {
    root,
    model,
    cli,
    /** After a stop, DSH comes back on the same home and port. */
    async startDsh() {
      stack.dsh = await startDsh({ root, modelUrl: model.url, port: stack.dsh?.port, ...dshOptions });
      stack.desktop = await openDesktop(stack.dsh.url);
    },
    async startBridge() {
      stack.bridge = await cli.serve(stack.dsh.url);
      await stack.linked(true);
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
  parts.defer(() => Promise.all([stack.bridge?.stop(), stack.desktop?.close(), stack.dsh?.stop()]));
  const phones = parts.use(new AsyncDisposableStack());
  await stack.startDsh();
  await stack.startBridge();
  stack.phone = await stack.pairPhone("First phone");
  stack.socket = await stack.phone.connect();
  const running = parts.move();
  return Object.assign(stack, { [Symbol.asyncDispose]: () => running.disposeAsync() });
}
