// The Remote API names a log by an address. That of a subagent has its parent and its mode, and DSH's list does not
// always tell the mode. There are two, so it is then found by trying.
import * as z from "zod";
import { isHostError } from "../errors.ts";
import type { HostSession } from "../schemas.ts";

const Descriptor = z.object({ mode: z.string() });

export class Addresses {
  /** By session id. */
  readonly #subagents = new Map<string, { parentSessionId: string; mode: string | undefined }>();
  readonly #onFound: (sessionId: string) => void;

  /** `onFound` is called when trying has shown a subagent's mode. */
  constructor(onFound: (sessionId: string) => void) {
    this.#onFound = onFound;
  }

  add({ sessionId, origin, parentSessionId, projections }: HostSession): void {
    if (origin !== "subagent" || !parentSessionId) return;
    const subagent = this.#subagents.getOrInsert(sessionId, { parentSessionId, mode: undefined });
    subagent.mode ??= Descriptor.safeParse(projections?.values.subagent).data?.mode;
  }

  /** Undefined for a subagent whose mode is not known yet. */
  of(sessionId: string): object | undefined {
    const subagent = this.#subagents.get(sessionId);
    if (!subagent) return { kind: "session", sessionId };
    return subagent.mode === undefined ? undefined : { kind: "subagent", childSessionId: sessionId, ...subagent };
  }

  /** Calls `read` with the session's address. */
  read<T>(sessionId: string, read: (address: object) => Promise<T>): Promise<T> {
    const [address, subagent] = [this.of(sessionId), this.#subagents.get(sessionId)];
    if (address || !subagent) return read(address ?? {});
    const as = async (mode: string) => {
      const result = await read({ kind: "subagent", childSessionId: sessionId, ...subagent, mode });
      subagent.mode = mode;
      this.#onFound(sessionId);
      return result;
    };
    return as("one-shot").catch((error) => isHostError(error, "invalid") ? as("continuable") : Promise.reject(error));
  }
}
