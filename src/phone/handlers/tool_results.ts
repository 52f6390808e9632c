// The requests that fetch what a tool call's row leaves out.
import { ProtocolError } from "../errors.ts";

export function detail(): never {
  throw new ProtocolError("E_UNSUPPORTED", "Not served yet");
}

export function output(): never {
  throw new ProtocolError("E_UNSUPPORTED", "Not served yet");
}

export function diff(): never {
  throw new ProtocolError("E_UNSUPPORTED", "Not served yet");
}
