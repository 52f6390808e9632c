// The fixed values of DeepPilot's protocol v2: its version, scopes, frame limit, close codes and error codes.

export const PROTOCOL_VERSION = 2;

/** What a device can be allowed to do. Older iOS builds fail if a welcome lists any other scope. */
export const SCOPES = [
  "sessions.read",
  "prompt.send",
  "sessions.manage",
  "interactions.respond",
  "notifications.register",
] as const;
export type Scope = typeof SCOPES[number];

/** DeepPilot's sixth scope. It is never stored or granted by itself: a device has it if it has all of `SCOPES`. */
export const SCHEDULE_SCOPE = "schedule.manage";

/** Older iOS builds drop the socket on a larger frame, and then reconnect in a loop. */
export const MAX_FRAME_BYTES = 1024 * 1024;

/** The spec's limits on a prompt: the characters of its text or of a document, and its images and documents together. */
export const MAX_PROMPT_LENGTH = 256 * 1024;
export const MAX_ATTACHMENTS = 4;

/** The characters of a command's line, of a goal's objective, and of what is searched for. */
export const MAX_COMMAND_LENGTH = 65536;
export const MAX_OBJECTIVE_LENGTH = 65536;
export const MAX_SEARCH_LENGTH = 256;
/** Of `computerName` in the welcome. */
export const MAX_NAME_LENGTH = 64;
/** How many sessions one `sessions.lastReplies` may name. DSH reads a whole log for each. */
export const MAX_LAST_REPLIES = 8;

/** The first byte of a binary frame. */
export const BINARY_FORMAT = { body: 1, deflated: 2 } as const;

/**
 * The WebSocket close code and reason for each cause. The apps stop reconnecting after 4401 and 4500, so those are only
 * for a bad key or version.
 */
export const CLOSE = {
  stopping: [1001, "server stopping"],
  internal: [1011, "internal error"],
  paused: [1013, "connections are paused"],
  accessChanged: [1012, "scopes changed"],
  tooManyConnections: [1013, "too many connections"],
  slow: [1013, "too slow to read"],
  badProof: [4401, "authentication failed"],
  revoked: [4401, "device revoked"],
  late: [4402, "authentication timed out"],
  version: [4500, "unsupported protocol version"],
} as const;
export type CloseCause = keyof typeof CLOSE;

export type ErrorCode =
  | "E_AUTH"
  | "E_FORBIDDEN"
  | "E_PROTOCOL"
  | "E_NOT_FOUND"
  | "E_BUSY"
  | "E_UNSUPPORTED"
  | "E_TOO_LARGE"
  | "E_STEER_UNAVAILABLE"
  | "E_INTERNAL";

/** An id that a phone gives a request that must run at most once: milliseconds, and a UUID. */
export const SEND_ID = /^\d{13}-[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;
