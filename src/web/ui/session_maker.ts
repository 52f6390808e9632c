// Makes a session from a sheet and opens it, for a new session and a fork alike. Trying again after a lost reply leads
// to the session that was made, and not to a second one.
import { useRef } from "preact/hooks";
import type { RequestError } from "../../client/errors.ts";
import { newRequestId } from "../state/request_ids.ts";
import { go, route, sessionHash } from "../state/route.ts";
import { useComputer } from "./computer_context.ts";
import { useAction } from "./hooks.ts";

export function useSessionMaker() {
  const { client, id: computerId } = useComputer();
  const { run, ...state } = useAction();
  const ids = useRef(new Map<string, string>()).current;
  /** `choice` is all that the person chose. The same choice gets the same id, until the bridge has answered it. */
  function make(choice: unknown, request: (clientRequestId: string) => Promise<{ sessionId: string }>) {
    const [key, startedOn] = [JSON.stringify(choice), route.peek()];
    run(async () => {
      const id = ids.get(key) ?? newRequestId(client);
      ids.set(key, id);
      const { sessionId } = await request(id).catch((error: RequestError) => {
        if (error.code !== "lost" && error.code !== "offline") ids.delete(key);
        throw error;
      });
      // Someone who has closed the sheet meanwhile is not pulled away from where they are now.
      if (route.peek() === startedOn) go(sessionHash(sessionId), computerId);
    });
  }
  return { ...state, make };
}
