// Hooks that several screens share: running an action, sizing a text area, and reading from the bridge.
import { useSignal } from "@preact/signals";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import type { ReplyPayload, RequestPayload, RequestType } from "../../protocol/requests.ts";
import { useComputer } from "./computer_context.ts";

/** Runs one thing at a time, and keeps its failure. */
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
export function useGrowingBox(text: string) {
  const ref = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => {
    const box = ref.current;
    if (!box) return;
    // The margin keeps the box's room while it is measured, or the transcript would scroll to fill that.
    Object.assign(box.style, { marginBottom: `${box.offsetHeight}px`, height: "" });
    Object.assign(box.style, {
      height: `${box.scrollHeight + box.offsetHeight - box.clientHeight}px`,
      marginBottom: "",
    });
  }, [text]);
  return ref;
}

/** The reply to a request that only reads. It is made again when the link is back. */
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
