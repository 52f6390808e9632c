// The errors that the front sends to its clients, under the codes of DSH's Remote API.
/** A failure that crosses the wire with its code. */
export class Refusal extends Error {
  constructor(code, message, details = {}) {
    super(message);
    this.wire = { code, message, details };
  }
}

/** A refusal that only a faulty client can cause. It is also recorded as a violation. */
export class Malformed extends Refusal {}

export function badRequest(message) {
  return new Malformed("gateway/bad-request", message);
}

const RENAMED = {
  "agent-busy": "session/agent-busy",
  "attachment-error": "session/attachment-invalid",
  "bad-request": "gateway/bad-request",
  "cancelled": "gateway/cancelled",
  "directory-unreadable": "directory-picker/unreadable",
  "fork-unavailable": "session/fork-unavailable",
  "internal": "gateway/internal",
  "invalid-time-zone": "session/invalid-time-zone",
  "model-unavailable": "session/model-unavailable",
  "queue-item-not-found": "session/queue-item-not-found",
  "steer-unavailable": "session/steer-unavailable",
  "title-invalid": "session/title-invalid",
  "workspace-attach-failed": "session/workspace-attach-failed",
};

/** The Remote API's form of a Proxy API error. */
export function prefixed({ code, message, details }) {
  const owner = /^(session|workspace|subagent|agent-preset|directory-picker)-/;
  return new Refusal(RENAMED[code] ?? code.replace(owner, "$1/"), message, details);
}
