// Keeps a repeated prompt from running twice. DSH before 0.1.3 runs a prompt again if its `requestId` is repeated, so
// this remembers the results of recent prompts, and gives a repeat the first result.
import { HostError } from "../../host/errors.ts";
import { setNewest } from "../../runtime/maps.ts";

const MAX_PROMPTS = 1000;

interface PromptId {
  sessionId: string;
  requestId: string;
}

export class SentPrompts {
  readonly #results = new Map<string, Promise<unknown>>();

  has(id: PromptId): boolean {
    return this.#results.has(keyOf(id));
  }

  once(id: PromptId, send: () => Promise<unknown>): Promise<unknown> {
    const key = keyOf(id);
    const result = this.#results.get(key) ?? send().catch((error) => {
      // A prompt that is known not to have run may be tried again.
      if (error instanceof HostError && error.kind !== "uncertain") this.#results.delete(key);
      throw error;
    });
    setNewest(this.#results, key, result, MAX_PROMPTS);
    return result;
  }
}

function keyOf({ sessionId, requestId }: PromptId): string {
  return JSON.stringify([sessionId, requestId]);
}
