// Maps the error codes of DSH's Remote API to the kinds of `HostError`. A code that is not listed counts as
// `uncertain`.
import type { HostErrorKind } from "../errors.ts";

export const ERROR_KINDS = new Map<string, HostErrorKind>([
  ["session/not-found", "not-found"],
  ["subagent/not-found", "not-found"],
  ["workspace/not-found", "not-found"],
  ["directory-picker/unreadable", "not-found"],
  ["session/queue-item-not-found", "not-found"],
  ["job/not-found", "not-found"],
  ["schedule/target-archived", "not-found"],
  ["schedule/input-invalid", "invalid"],
  ["agent-preset/not-found", "invalid"],
  ["agent-preset/invalid", "invalid"],
  ["subagent/not-resumable", "invalid"],
  ["session/fork-unavailable", "invalid"],
  ["gateway/bad-request", "invalid"],
  ["gateway/arguments-invalid", "invalid"],
  ["gateway/input-invalid", "invalid"],
  ["session/attachment-invalid", "invalid"],
  ["session/model-unavailable", "invalid"],
  ["session/title-invalid", "invalid"],
  ["subagent/unauthorized", "invalid"],
  ["workspace/invalid-path", "invalid"],
  ["session/agent-busy", "busy"],
  ["subagent/parent-unavailable", "busy"],
  ["session/writer-held", "busy"],
  ["workspace/session-active", "busy"],
  ["directory-picker/unavailable", "unsupported"],
  ["gateway/invocation-unavailable", "unsupported"],
  ["gateway/method-unavailable", "unsupported"],
  ["gateway/service-unavailable", "unsupported"],
]);
