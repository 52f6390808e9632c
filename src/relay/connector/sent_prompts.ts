import { HostError } from "../../host/errors.ts";
import { setNewest } from "../../runtime/maps.ts";

const MAX_PROMPTS = 1000;

/** Before 0.1.3, DSH runs a prompt again if its `requestId` is repeated. This answers a repeat instead. */
export class SentPrompts {
  readonly #results = new Map<string, Promise<unknown>>();

  once(
    { sessionId, requestId }: { sessionId: string; requestId: string },
    send: () => Promise<unknown>,
  ): Promise<unknown> {
    const key = JSON.stringify([sessionId, requestId]);
    const result = this.#results.get(key) ?? send().catch((error) => {
      // One that is known not to have run may be tried again.
      if (error instanceof HostError && error.kind !== "uncertain") this.#results.delete(key);
      throw error;
    });
    setNewest(this.#results, key, result, MAX_PROMPTS);
    return result;
  }
}
