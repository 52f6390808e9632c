// The requests about what has changed in a session's folder.
import { ProtocolError } from "../errors.ts";

export function status(): never {
  throw new ProtocolError("E_UNSUPPORTED", "Not served yet");
}

export function diff(): never {
  throw new ProtocolError("E_UNSUPPORTED", "Not served yet");
}
