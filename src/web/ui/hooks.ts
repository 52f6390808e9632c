// Hooks that several screens share: running an action, sizing a text area, and reading from the bridge.
import { useSignal } from "@preact/signals";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import type { ReplyPayload, RequestPayload, RequestType } from "../../protocol/requests.ts";
import { useComputer } from "./computer_context.ts";

/** `run` starts an action unless one is still running. `error` is the last action's failure. */
export function useAction() {
  const [isBusy, error] = [useSignal(false), useSignal<unknown>(undefined)];
  async function run(work: () => Promise<unknown>): Promise<void> {
    if (isBusy.peek()) return;
    [isBusy.value, error.value] = [true, undefined];
    await work().catch((cause) => error.value = cause);
    isBusy.value = false;
  }
  return { isBusy: isBusy.value, error: error.value, run };
}

/** The `ref` of a text area that is as high as its text. */
export function useAutoHeight(text: string) {
  const ref = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => {
    const box = ref.current;
    if (!box) return;
    // The box collapses to be measured. A margin fills its space meanwhile, or the transcript would grow and scroll.
    Object.assign(box.style, { marginBottom: `${box.offsetHeight}px`, height: "" });
    Object.assign(box.style, {
      height: `${box.scrollHeight + box.offsetHeight - box.clientHeight}px`,
      marginBottom: "",
    });
  }, [text]);
  return ref;
}

/** The reply to a request that only reads. The request is sent again when the connection comes back. */
export function useReply<T extends RequestType>(type: T, payload: RequestPayload<T>) {
  const { client, isOnline } = useComputer();
  const [reply, error] = [useSignal<ReplyPayload<T> | undefined>(undefined), useSignal<unknown>(undefined)];
  useEffect(() => {
    let isWanted = true;
    error.value = undefined;
    client.request(type, payload)
      .then((value) => isWanted && (reply.value = value), (cause) => isWanted && (error.value = cause));
    return () => void (isWanted = false);
  }, [JSON.stringify(payload), isOnline.value]);
  return { reply, error: error.value };
}
