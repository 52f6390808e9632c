// The name of this computer, as phones are told it unless a flag gives another.
import { hostname } from "node:os";

/** Only the first label of the host name is used, since macOS adds a suffix that depends on the network. */
export function computerName(): string {
  return hostname().replace(/\..*/, "");
}
