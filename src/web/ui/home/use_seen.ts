// Keeps the marks of what has been seen up to date while the app runs.
import { useSignal, useSignalEffect } from "@preact/signals";
import { useEffect } from "preact/hooks";
import { computers } from "../../state/account.ts";

/** A session counts as seen while its conversation is up to date and open on a visible page. */
export function useSeenMarks(): void {
  const isVisible = useSignal(!document.hidden);
  useEffect(() => {
    const stop = new AbortController();
    document.addEventListener("visibilitychange", () => isVisible.value = !document.hidden, stop);
    return () => stop.abort();
  }, []);
  useSignalEffect(() => {
    for (const computer of computers.value) {
      if (!computer.isCurrent.value || !computer.can("sessions.read")) continue;
      computer.seen.start(computer.allSessions);
      const conversation = computer.conversation.value;
      const session = conversation?.hasTail.value && computer.sessionOf(conversation.sessionId);
      if (session && isVisible.value) computer.seen.mark(session);
    }
  });
}
