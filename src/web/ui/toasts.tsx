// While a session is open, tells of what happens in the others, on any computer. Elsewhere the list or the inbox already
// shows the change.
import { computed, effect } from "@preact/signals";
import { X } from "lucide";
import { useEffect } from "preact/hooks";
import type { Notice } from "../../protocol/objects.ts";
import { computers } from "../state/account.ts";
import type { Computer } from "../state/computer.ts";
import { go, route, sessionHash } from "../state/route.ts";
import { translatedNotice } from "../text/notices.ts";
import { language, t } from "../text/text.ts";
import { ComputerName } from "./computers/computer_name.tsx";
import { IconButton } from "./controls.tsx";
import { guard } from "./tap_guard.ts";

const TOAST_MS = 6000;

const openSession = computed(() =>
  route.value.page === "session" && `${route.value.computerId} ${route.value.sessionId}`
);

// What came before the person went to another page is no news there.
effect(() => {
  void openSession.value;
  for (const { notice } of computers.peek()) notice.value = undefined;
});

/** One at a time. That of another computer waits its turn. */
export function Toasts() {
  const computer = computers.value.find(({ notice }) => notice.value);
  const notice = openSession.value && computer?.notice.value;
  return computer && notice ? <Toast key={notice.notificationId} computer={computer} notice={notice} /> : null;
}

function Toast({ computer, notice }: { computer: Computer; notice: Notice }) {
  const dismiss = () => computer.notice.value = undefined;
  useEffect(() => {
    const timer = setTimeout(dismiss, TOAST_MS);
    return () => clearTimeout(timer);
  }, [notice]);
  const { title, body } = translatedNotice(notice, language.value);
  return (
    <div class="toast">
      <button type="button" ref={guard} onClick={() => go(sessionHash(notice.sessionId), computer.id)}>
        <ComputerName of={computer} />
        <strong class="line">{title}</strong>
        <span class="line">{body}</span>
      </button>
      <IconButton icon={X} label={t.close} onClick={dismiss} />
    </div>
  );
}
