// The schemas of the records that a relay stores. None of them holds a token, or the content of a session. Times are in
// milliseconds.
import * as z from "zod";

const holder = { id: z.string(), name: z.string(), createdAt: z.number(), lastSeen: z.number().optional() };
/** The only desktops that a phone may use. Without it, all. */
const desktops = z.array(z.string()).optional();

export const RELAY_RECORDS = {
  /** By the SHA-256 of its token, in hex. */
  phone: z.looseObject({ ...holder, approvedBy: z.string(), desktops }),
  /** By the SHA-256 of its token, in hex. `claims` is an upper bound on the number of its desktops. */
  connector: z.looseObject({ ...holder, claims: z.number().optional(), label: z.string().optional() }),
  /** By the first part of a computer's name below the relay's domain: the connector that holds it. */
  label: z.looseObject({ connectorId: z.string() }),
  /** By the id in its `hello`. */
  desktop: z.looseObject({
    name: z.string(),
    platform: z.string(),
    harnessVersion: z.string(),
    capabilities: z.array(z.string()),
    connectorId: z.string(),
    firstSeen: z.number(),
    lastSeen: z.number(),
  }),
  /** A pairing code, by its six digits. `address` is that of the caller who asked for the code. */
  code: z.looseObject({
    deviceName: z.string(),
    expiresAt: z.number(),
    address: z.string().optional(),
    approvedBy: z.string().optional(),
    desktops,
  }),
  /** Set when the records are copied to a cluster, which knows this store by the `id`. */
  moved: z.object({ id: z.string(), to: z.string().optional() }),
  /** By a serial number. */
  audit: z.looseObject({
    time: z.number(),
    phoneId: z.string(),
    phoneName: z.string(),
    desktopId: z.string(),
    op: z.string(),
    argsHash: z.string(),
    outcome: z.enum(["ok", "error"]),
    durationMs: z.number(),
    errorCode: z.string().nullable(),
  }),
};
