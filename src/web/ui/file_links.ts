// Where a path in a tool's card or in a reply leads.
import type { Computer } from "../state/computer.ts";
import { sessionHash } from "../state/route.ts";

/** Gives the address of a file's screen. Undefined if this device cannot open files. */
export function fileLinks(computer: Computer, sessionId: string) {
  if (!computer.readsFiles.value) return undefined;
  return (path: string, line?: number) => sessionHash(sessionId, { name: "file", path, line });
}
