// Keeps the marks of what has been seen up to date while the app runs.
import { useSignal, useSignalEffect } from "@preact/signals";
import { useEffect, useMemo } from "preact/hooks";
import { Seen } from "../../state/seen.ts";
import { useComputer } from "../computer_context.ts";

/** A session counts as seen while its conversation is up to date and open on a visible page. */
export function useSeen(): Seen {
  const computer = useComputer();
  const [seen, isVisible] = [useMemo(() => new Seen(computer.identity.audience), []), useSignal(!document.hidden)];
  useEffect(() => {
    const stop = new AbortController();
    document.addEventListener("visibilitychange", () => isVisible.value = !document.hidden, stop);
    addEventListener("storage", () => seen.load(), stop);
    return () => stop.abort();
  }, []);
  useSignalEffect(() => {
    if (!computer.isCurrent.value || !computer.can("sessions.read")) return;
    seen.start(computer.allSessions);
    const conversation = computer.conversation.value;
    const session = conversation?.rows.value && computer.sessionOf(conversation.sessionId);
    if (session && isVisible.value) seen.mark(session);
  });
  return seen;
}
