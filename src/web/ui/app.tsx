// The root component. It shows the pairing screen, the reason why the app cannot connect any more, or the session list
// beside a session, the inbox, the archive or the scheduled tasks.
import { effect, useSignalEffect } from "@preact/signals";
import { X } from "lucide";
import { useEffect } from "preact/hooks";
import { isFinal } from "../../client/client.ts";
import type { Notice } from "../../protocol/objects.ts";
import { computer, pairing } from "../state/account.ts";
import { go, route, sessionHash } from "../state/route.ts";
import { translatedNotice } from "../text/notices.ts";
import { language, t } from "../text/text.ts";
import { Chat } from "./chat.tsx";
import { ComputerContext, useComputer } from "./computer_context.ts";
import { IconButton } from "./controls.tsx";
import { Home } from "./home/home.tsx";
import { Inbox } from "./inbox.tsx";
import { Outcomes } from "./outcomes.tsx";
import { PairScreen } from "./pair_screen.tsx";
import { secondary } from "./secondary.tsx";
import { ConnectionBanner, FinalStatusScreen } from "./status.tsx";
import { guard } from "./tap_guard.ts";

const Archive = secondary("Archive");
const Schedules = secondary("Schedules");

const TOAST_MS = 6000;

effect(() => {
  const { cards, status: connection } = computer.value ?? {};
  const waiting = cards && connection && !isFinal(connection.value) ? cards.value.length : 0;
  document.title = waiting > 0 ? `(${waiting}) bridge` : "bridge";
  navigator.setAppBadge?.(waiting).catch(() => {});
});

export function App() {
  return <Screen key={language.value} />;
}

function Screen() {
  if (computer.value === undefined) return null;
  if (!computer.value || pairing.value) return <PairScreen />;
  const status = computer.value.status.value;
  return (
    <ComputerContext.Provider value={computer.value}>
      {isFinal(status) ? <FinalStatusScreen status={status} /> : <Panes />}
    </ComputerContext.Provider>
  );
}

function Panes() {
  const computer = useComputer();
  const shown = route.value;
  const { page } = shown;
  const conversation = computer.conversation.value;
  useSignalEffect(() => computer.show(route.value.page === "session" ? route.value.sessionId : undefined));
  return (
    <>
      <ConnectionBanner />
      <Outcomes />
      <div class="panes" data-page={page}>
        <Home />
        <main class="pane detail">
          {page === "inbox" && <Inbox />}
          {page === "archive" && <Archive />}
          {page === "schedules" && <Schedules key={shown.ofSession} sessionId={shown.ofSession} />}
          {page === "session" && conversation && <Chat key={conversation.sessionId} conversation={conversation} />}
          {page === "home" && <p class="empty">{t.pickSession}</p>}
        </main>
      </div>
      <div aria-live="polite">
        {computer.notice.value && <Toast key={computer.notice.value.notificationId} notice={computer.notice.value} />}
      </div>
    </>
  );
}

function Toast({ notice }: { notice: Notice }) {
  const computer = useComputer();
  const dismiss = () => computer.notice.value = undefined;
  useEffect(() => {
    const timer = setTimeout(dismiss, TOAST_MS);
    return () => clearTimeout(timer);
  }, [notice]);
  const { title, body } = translatedNotice(notice, language.value);
  return (
    <div class="toast">
      <button type="button" ref={guard} onClick={() => go(sessionHash(notice.sessionId))}>
        <strong class="line">{title}</strong>
        <span class="line">{body}</span>
      </button>
      <IconButton icon={X} label={t.close} onClick={dismiss} />
    </div>
  );
}
