import { commands, tempDir } from "../testkit/bridge/cli.ts";
import { eventually } from "../testkit/inbox.ts";
import { call, Phone } from "../testkit/v2/phone.ts";

/** A new data directory, and the commands for it. */
export function newBridge(parts, dshUrl) {
  const cli = commands(parts.use(tempDir()).path);
  return {
    ...cli,
    /** The process, once it is healthy and linked to DSH. */
    async start() {
      await using starting = new AsyncDisposableStack();
      const server = starting.use(await cli.serve(dshUrl));
      await eventually(async () => {
        const { status, body } = await call(`${server.localUrl}/phone/health`);
        return status === 200 && body.dataPlane;
      });
      starting.move();
      return server;
    },
  };
}

/** A bridge that runs as `server` for as long as `parts` lasts. */
export async function startBridge(parts, dshUrl) {
  const bridge = newBridge(parts, dshUrl);
  return { ...bridge, server: parts.use(await bridge.start()) };
}

/** The same device at another address, such as the plain port. */
export function phoneAt(url, { name, key }) {
  return new Phone(() => url, name, key);
}
