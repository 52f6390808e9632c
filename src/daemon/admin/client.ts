// Gives a command the admin methods to call: over the admin socket if the bridge is running, or directly on its store
// if it is stopped.
import { existsSync } from "node:fs";
import { Access } from "../../phone/auth/access.ts";
import { systemClock } from "../../runtime/clock.ts";
import { createLog } from "../../runtime/log.ts";
import { Audit } from "../../store/audit/audit.ts";
import { ownDataDir } from "../../store/data_dir.ts";
import { rethrowAsLost } from "../../store/not_stored.ts";
import { Store, storePath } from "../../store/store.ts";
import { forgetJoin, storeJoin } from "../reach.ts";
import { accessAdmin } from "./access_admin.ts";
import type { AccessAdmin, Admin } from "./api.ts";
import { callAdmin, NotRunningError } from "./socket.ts";

/** The bridge that is running on `dataDir`. */
export function runningAdmin(dataDir: string): Admin {
  const method = <A, R>(name: keyof Admin) => (argument?: A) => callAdmin(dataDir, name, argument) as Promise<R>;
  return {
    status: method("status"),
    invite: method("invite"),
    codeState: method("codeState"),
    attach: method("attach"),
    pageUrl: method("pageUrl"),
    testPush: method("testPush"),
    tryLinks: method("tryLinks"),
    reach: method("reach"),
    sessions: method("sessions"),
    stop: method("stop"),
    join: method("join"),
    leave: method("leave"),
    devices: method("devices"),
    revoke: method("revoke"),
    setScopes: method("setScopes"),
    setPaused: method("setPaused"),
    rows: method("rows"),
  };
}

/** Uses the running bridge, or else its store, so that a lost phone can be revoked while the bridge is stopped. */
export async function withAccess<T>(
  dataDir: string,
  act: (admin: AccessAdmin) => Promise<T>,
  { createsStore = false } = {},
): Promise<T> {
  try {
    return await act(runningAdmin(dataDir));
  } catch (error) {
    if (!(error instanceof NotRunningError) || !(createsStore || existsSync(storePath(dataDir)))) throw error;
  }
  await using parts = new AsyncDisposableStack();
  parts.use(await ownDataDir(dataDir));
  const store = parts.adopt(await Store.open(dataDir), (store) => store.close());
  const context = { dataDir, store, clock: systemClock, log: createLog((line) => console.error(line)) };
  const audit = parts.adopt(new Audit(context), (audit) => audit.close());
  const access = parts.adopt(await Access.load({ ...context, audit }), (access) => access.close().catch(() => {}));
  const joining = { join: storeJoin.bind(null, store), leave: () => forgetJoin(store) };
  return await act({ ...accessAdmin(access, () => false), ...joining }).catch(rethrowAsLost);
}
