// How an action on DSH fails. Callers of `Sessions` take it from here, so that they need nothing from `host/`.
export { HostError, type HostErrorKind, isHostError } from "../host/errors.ts";
