// Hooks that several screens share: running an action, telling the time, sizing a text area, and reading from the bridge.
import { useSignal } from "@preact/signals";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { RequestError } from "../../client/errors.ts";
import type { AnsweredType, ReplyPayload, RequestPayload } from "../../protocol/requests.ts";
import { setNewest } from "../../runtime/maps.ts";
import { useComputer } from "./computer_context.ts";

const MAX_CACHED_REPLIES = 100;
const TICK_MS = 500;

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

/** The time on the bridge's computer, kept up to date. */
export function useNow(): number {
  const { client } = useComputer();
  return useClock(() => client.now(), TICK_MS);
}

/** The time that `read` gives, read again every `tickMs`. */
export function useClock(read: () => number, tickMs: number): number {
  const now = useSignal(read());
  useEffect(() => {
    const timer = setInterval(() => now.value = read(), tickMs);
    return () => clearInterval(timer);
  }, []);
  return now.value;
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
export function useReply<T extends AnsweredType>(type: T, payload: RequestPayload<T>) {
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

interface CacheOptions {
  /** While false, only a cached reply is given. */
  isEnabled?: boolean;
  /** The request is sent again when this changes. */
  refreshKey?: unknown;
  /** Says that the reply cannot change while this stays the same, so a cached one is never asked for again. */
  finalAs?: string;
}

/** Like {@link useReply}, but the last reply is shown meanwhile, so that going Back to a screen needs no wait. */
export function useCachedReply<T extends AnsweredType>(type: T, payload: RequestPayload<T>, options: CacheOptions) {
  const { isEnabled = true, refreshKey, finalAs } = options;
  const { client, isOnline, replies } = useComputer();
  const key = JSON.stringify([type, payload, finalAs]);
  const [tries, setTries] = useState(0);
  const [last, setLast] = useState<{ key: string; reply?: unknown; error?: unknown; isBusy?: true }>();
  const own = last?.key === key ? last : undefined;
  const reply = (replies.get(key) ?? own?.reply) as ReplyPayload<T> | undefined;
  useEffect(() => {
    let isWanted = true;
    // The cache is bounded, so the reply is also kept here for as long as it is shown.
    const isFinal = finalAs !== undefined && reply !== undefined;
    setLast({ key, reply, ...isEnabled && !isFinal && { isBusy: true } });
    if (!isEnabled || isFinal) return;
    client.request(type, payload).then((reply) => {
      setNewest(replies, key, reply, MAX_CACHED_REPLIES);
      if (isWanted) setLast({ key, reply });
    }, (error: RequestError) => {
      // An old reply is worth showing while the link is down, but not once the bridge has refused.
      const isRefused = !error.isUncertain && error.code !== "offline";
      if (isRefused) replies.delete(key);
      if (isWanted) setLast({ key, error, reply: isRefused ? undefined : reply });
    });
    return () => void (isWanted = false);
  }, [key, isEnabled, isOnline.value, refreshKey, tries]);
  return { reply, error: own?.error, isBusy: own?.isBusy, refresh: () => setTries(tries + 1) };
}
