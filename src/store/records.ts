// The schema of every kind of record in the store, and the version of that format.
import { createPrivateKey, X509Certificate } from "node:crypto";
import * as z from "zod";
import { RELAY_RECORDS } from "./relay_records.ts";

/**
 * Every release must open what every earlier one stored. A new kind or an optional field needs no
 * new version; any other change needs one, with a migration and a fixture in test/store/formats.
 */
export const FORMAT_VERSION = 1;

export const CATEGORIES = [
  "turn.completed",
  "goal.completed",
  "session.error",
  "approval.required",
  "question.asked",
] as const;

const Registration = z.object({
  token: z.string(),
  registeredAt: z.number(),
  /** The categories that the device has switched off. */
  muted: z.array(z.string()).optional(),
});
const AppleToken = Registration.extend({ environment: z.enum(["development", "production"]) });
/** A browser's subscription. Its `token` is the endpoint, and `appUrl` the origin at which it has the web app. */
const WebToken = Registration.extend({
  environment: z.literal("web"),
  keys: z.object({ p256dh: z.string(), auth: z.string() }),
  appUrl: z.string(),
  /** What that app calls this computer in its links, if another one serves the app. */
  computerId: z.string().optional(),
});
const PushToken = z.discriminatedUnion("environment", [AppleToken.loose(), WebToken.loose()]);
const ActivityToken = AppleToken.extend({ activityId: z.string() });
export type ActivityToken = z.infer<typeof ActivityToken>;
export type AppleToken = z.infer<typeof AppleToken>;
export type WebToken = z.infer<typeof WebToken>;
export type PushToken = AppleToken | WebToken;

const PushPreferences = z.object({
  soundEnabled: z.boolean(),
  quietHours: z.object({ enabled: z.boolean(), startMinutes: z.int(), endMinutes: z.int(), timeZone: z.string() })
    .optional(),
});
export type PushPreferences = z.infer<typeof PushPreferences>;

/** What a Live Activity shows. The push relay refuses any other field. */
const ContentState = z.object({
  title: z.string(),
  task: z.string(),
  done: z.int(),
  total: z.int(),
  phase: z.enum(["running", "approval", "question", "ended", "failed", "unavailable"]),
  goalId: z.string().optional(),
  goalText: z.string().optional(),
  goalPhase: z.enum(["active", "paused", "blocked", "complete"]).optional(),
  goalRounds: z.int().optional(),
  goalMaxRounds: z.int().optional(),
  goalStartedAt: z.int().optional(),
});
export type ContentState = z.infer<typeof ContentState>;

export const PrivateJwk = z.object({ kty: z.string(), crv: z.string(), x: z.string(), y: z.string(), d: z.string() });
/** Both in PEM. */
const Tls = z.object({ key: z.string(), cert: z.string() }).refine(isKeyPair);

/** Each record lives at the key `[kind, id]`. A kind with a single record uses the id "". */
export const RECORDS = {
  format: z.int(),
  /** The id that phones know this bridge by. Protocol v2 calls it the host id. */
  audience: z.string(),
  tls: Tls,
  /** The relay that the bridge has joined, as its join link gave it. */
  join: z.object({ relayUrl: z.string(), label: z.string(), token: z.string(), pin: z.string().optional() }),
  /** By `<name> <the CA's directory>`: the account there, the certificate, and the state of the attempts to get one. */
  acme: z.looseObject({
    accountKey: PrivateJwk,
    accountUrl: z.string().optional(),
    termsUrl: z.string().optional(),
    /** The chain, in PEM. */
    cert: z.string().optional(),
    /** An order that is not finished. */
    orderUrl: z.string().optional(),
    /** Orders since the last success, and how the latest attempt failed. */
    failures: z.int(),
    failure: z.object({ type: z.string(), detail: z.string() }).optional(),
    /** No attempt is made during it. */
    wait: z.object({ since: z.number(), ms: z.number(), isFromCa: z.boolean().optional() }).optional(),
  }),
  /** A relay's address, as of its last start with `--domain`, and its own key. `pin` goes into join links. */
  site: z.looseObject({ url: z.string(), tls: Tls, pin: z.string().optional() }),
  paused: z.boolean(),
  /** The public URL that was last seen serving the key in `tls`. */
  pinnedUrl: z.string(),
  /** The DSH that the bridge uses and its login there, with a digest of the flags that were given at the time. */
  dsh: z.object({
    origin: z.string(),
    token: z.string().optional(),
    cookie: z.object({ value: z.string(), expiresAt: z.number() }).optional(),
    flags: z.string(),
  }),
  /** By device id. */
  device: z.looseObject({
    publicKey: z.string(),
    name: z.string(),
    appVersion: z.string(),
    scopes: z.array(z.string()),
    pairedAt: z.number(),
    /** It paired through a joined relay, and so was given the pin for the address there. */
    pairedAtRelay: z.boolean().optional(),
    /** The foreign origin whose page paired it. That origin is let in until the device is revoked. */
    origin: z.string().optional(),
    lastSeenAt: z.number().optional(),
    revokedAt: z.number().optional(),
    tokens: z.looseObject({
      alert: PushToken.optional(),
      widget: PushToken.optional(),
      liveActivity: ActivityToken.loose().optional(),
    }).optional(),
    pushPreferences: PushPreferences.optional(),
  }),
  /** The prompt journal, by `<clientSendId> <device id>`. It holds a digest of each prompt, never the text. */
  send: z.object({
    sessionId: z.string(),
    digest: z.string(),
    status: z.enum(["accepted", "rejected", "unknown"]),
    userSeq: z.number().optional(),
    code: z.string().optional(),
    /** For a fork or a new session: the session that it made. */
    forkId: z.string().optional(),
    /** For a change to a scheduled task: that task, unless it was deleted. */
    taskId: z.string().optional(),
    /** For a change to a goal: the goal's ref after it. */
    ref: z.object({ id: z.string(), revision: z.int() }).optional(),
    /** For a command: DSH's id for that run, and how it ended. */
    command: z.object({ id: z.string(), kind: z.enum(["success", "error"]) }).optional(),
    /**
     * Set on the newest send of a revoked device when its earlier sends are dropped. If the device pairs again, no
     * other send of it with a timestamp up to this one's is dispatched, since it might be a repeat.
     */
    isFloor: z.boolean().optional(),
  }),
  /** Sends before this time may have been pruned from the journal, so none with an earlier timestamp is dispatched. */
  sendFloor: z.number(),
  /**
   * Detects a store that has been copied or restored. `mark` is the `Store.copyMark` last seen, and `since` is when it
   * changed, or 0 if it never has. A send from before `since` may be recorded only in another copy's journal.
   */
  copy: z.object({ mark: z.string(), since: z.number() }),
  /** By session id: the start time of a turn whose end has not been announced yet. */
  openTurn: z.number(),
  /** By session id: since when the end of its open turn has waited for background work. */
  heldTurn: z.number(),
  /** By session id: when its last turn failed. */
  failedTurn: z.number(),
  /** An upper bound on the `seq` of all event frames so far, so that a restart goes on above it. */
  seqMark: z.number(),
  /** Notices that are kept for replay after a restart, by `seq`. */
  notice: z.object({
    seq: z.number(),
    payload: z.looseObject({
      notificationId: z.string(),
      category: z.enum(CATEGORIES),
      sessionId: z.string(),
      title: z.string(),
      body: z.string(),
      ts: z.number(),
    }),
    /** Devices that had the session open, and so were not told. */
    viewers: z.array(z.string()),
    /** By device: the higher seq that the notice got while it waited on that device's slow link. */
    seqByDevice: z.record(z.string(), z.number()).optional(),
  }),
  /** The enrolment with the push relay at `url`: the keys that apps have brought, and the credential. */
  pushRelay: z.object({
    url: z.string(),
    clientId: z.string(),
    keys: z.array(z.string()),
    token: z.string().optional(),
  }),
  /** The key that signs Web Push requests, as a JWK. */
  vapid: PrivateJwk,
  /** A digest of each pair of a device and an ask that the device is known to have been told of, oldest first. */
  told: z.array(z.string()),
  /** The fingerprint of the overview that widgets were last told of. */
  overview: z.string(),
  /** By device id: its Live Activity. It counts only while the device has a token with the same `activityId`. */
  liveActivity: z.looseObject({
    activityId: z.string(),
    sessionId: z.string(),
    goalId: z.string().optional(),
    expiresAt: z.number(),
    /** Its last state, once it has ended. */
    end: ContentState.optional(),
    /** The token to which the end has been pushed. */
    endSentTo: z.string().optional(),
  }),
  ...RELAY_RECORDS,
};

export type Kind = keyof typeof RECORDS;
export type Stored<K extends Kind> = z.infer<typeof RECORDS[K]>;

/** A record as it is stored, of any kind that this release or a later one has. */
export type Row = [kind: string, id: string, value: unknown];

/** Throws if `format` is newer than this release can read. `what` names the file in the error message. */
export function refuseNewer(what: string, format: number): void {
  if (format <= FORMAT_VERSION) return;
  throw new Error(`${what} has format ${format}, from a newer bridge; this one reads ${FORMAT_VERSION}. Upgrade.`);
}

export function parseRecord<K extends Kind>(kind: K, value: unknown): Stored<K> {
  const { success, data } = RECORDS[kind].safeParse(value);
  if (!success) throw new Error(`a "${kind}" record is damaged`);
  return data as Stored<K>; // TypeScript does not carry K through the lookup
}

function isKeyPair({ key, cert }: { key: string; cert: string }): boolean {
  try {
    return new X509Certificate(cert).checkPrivateKey(createPrivateKey(key));
  } catch {
    return false;
  }
}
