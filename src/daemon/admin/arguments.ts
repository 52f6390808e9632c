// Schemas for the argument of each method on the admin socket. The calling command may be from another release and send
// anything, and some arguments go into the store.
import * as z from "zod";
import { SCOPES } from "../../protocol/constants.ts";
import { Join, Label } from "../../relay/reach/wire.ts";
import type { RelayAdmin } from "../../relay/server/admin.ts";
import type { Admin } from "./api.ts";

/** A method without an argument has no schema. */
type Schemas<T extends Record<keyof T, (argument: never) => unknown>> = {
  [M in keyof T as Parameters<T[M]> extends [] ? never : M]: z.ZodType<Parameters<T[M]>[0]>;
};

const text = z.string();
const scopes = z.array(z.enum(SCOPES));
const desktops = z.array(text).optional();
const flag = z.boolean().exactOptional();

const BRIDGE: Schemas<Admin> = {
  revoke: text,
  setScopes: z.object({ id: text, scopes }),
  setPaused: z.boolean(),
  invite: scopes,
  codeState: text,
  attach: z.object({ origin: z.url({ protocol: /^https?$/ }), token: text.optional() }),
  testPush: text.optional(),
  join: Join,
};

const RELAY: Schemas<RelayAdmin> = {
  issueConnector: z.object({ name: text, label: Label.optional() }),
  issueDevice: z.object({ name: text, desktops }),
  pairStart: z.object({ name: text }),
  pairApprove: z.object({ code: text, name: text.optional(), by: text, desktops }),
  revokeDevice: text,
  revokeConnector: text,
  removeDesktop: z.object({ ids: z.array(text), simulators: flag, dryRun: flag }),
  audit: z.object({ limit: z.int().min(1) }),
};

export const ADMIN_ARGUMENTS: ReadonlyMap<string, z.ZodType> = new Map(Object.entries({ ...BRIDGE, ...RELAY }));
