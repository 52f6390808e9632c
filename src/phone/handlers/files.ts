// The requests that browse, search and read the files in a session's folder.
import { ProtocolError } from "../errors.ts";

export function list(): never {
  throw new ProtocolError("E_UNSUPPORTED", "Not served yet");
}

export function search(): never {
  throw new ProtocolError("E_UNSUPPORTED", "Not served yet");
}

export function stat(): never {
  throw new ProtocolError("E_UNSUPPORTED", "Not served yet");
}

export function text(): never {
  throw new ProtocolError("E_UNSUPPORTED", "Not served yet");
}

export function open(): never {
  throw new ProtocolError("E_UNSUPPORTED", "Not served yet");
}

export function read(): never {
  throw new ProtocolError("E_UNSUPPORTED", "Not served yet");
}

export function close(): never {
  throw new ProtocolError("E_UNSUPPORTED", "Not served yet");
}

export function listResources(): never {
  throw new ProtocolError("E_UNSUPPORTED", "Not served yet");
}
