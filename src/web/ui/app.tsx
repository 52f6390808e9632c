// The root component. It shows the pairing screen, the reason why the app cannot connect any more, or the session list
// beside a session, the inbox, the archive or the scheduled tasks.
import { effect, untracked } from "@preact/signals";
import { ChevronLeft } from "lucide";
import { isFinal } from "../../client/client.ts";
import { computerOf, computers, shownComputers, waitingOn } from "../state/account.ts";
import { pairing } from "../state/pairing.ts";
import { goBack, route } from "../state/route.ts";
import { language, t } from "../text/text.ts";
import { useComputer } from "./computer_context.ts";
import { EachComputer } from "./computers/each_computer.tsx";
import { IconButton } from "./controls.tsx";
import { Home } from "./home/home.tsx";
import { lateScreens } from "./late_screens.tsx";
import { Outcomes } from "./outcomes.tsx";
import { PairScreen } from "./pair_screen.tsx";
import { PairedDevices } from "./paired_devices.tsx";
import { secondary } from "./secondary.tsx";
import { ConnectionBanner, FinalStatusScreen, UpdateBanner } from "./status.tsx";
import { Toasts } from "./toasts.tsx";

export const conversationScreens = lateScreens(() => import("./conversation_screens.ts"));
const Chat = conversationScreens.screen("Chat");
const Inbox = conversationScreens.screen("Inbox");
const AddComputer = secondary("AddComputer");
const Archive = secondary("Archive");
const Schedules = secondary("Schedules");

effect(() => {
  const waiting = waitingOn(computers.value);
  document.title = waiting > 0 ? `(${waiting}) bridge` : "bridge";
});

effect(() => {
  const [shown, all] = [route.value, computers.value];
  const sessionId = shown.page === "session" ? shown.sessionId : undefined;
  untracked(() => all.forEach((computer) => computer.show(computer.id === shown.computerId ? sessionId : undefined)));
});

export function App() {
  return <Screen key={language.value} />;
}

function Screen() {
  const [first, second] = computers.value;
  if (!first || pairing.value) return <PairScreen />;
  if (route.value.page === "add") return <AddComputer />;
  const status = !second && first.status.value;
  if (!status || !isFinal(status)) return <Panes />;
  return (
    <EachComputer of={[first]}>
      <FinalStatusScreen status={status} />
    </EachComputer>
  );
}

function Panes() {
  const { page, computerId } = route.value;
  const isAboutOne = page !== "home" && page !== "inbox";
  const routed = computerOf(computerId);
  const inView = isAboutOne ? routed ? [routed] : [] : shownComputers.value;
  return (
    <>
      <UpdateBanner />
      {inView.length === 1 && (
        <EachComputer of={inView}>
          <ConnectionBanner />
        </EachComputer>
      )}
      <div class="outcomes" role="status">
        <EachComputer of={computers.value}>
          <Outcomes />
          <PairedDevices />
        </EachComputer>
      </div>
      <div class="panes" data-page={page}>
        <Home />
        <main class="pane detail">
          {page === "inbox" && <Inbox />}
          {page === "home" && <p class="empty">{t.pickSession}</p>}
          {isAboutOne && (!routed || isFinal(routed.status.value) ? <NotPaired /> : (
            <EachComputer of={inView}>
              <ComputerPage />
            </EachComputer>
          ))}
        </main>
      </div>
      <div aria-live="polite">
        <Toasts />
      </div>
    </>
  );
}

function ComputerPage() {
  const [shown, conversation] = [route.value, useComputer().conversation.value];
  if (shown.page === "archive") return <Archive />;
  if (shown.page === "schedules") return <Schedules key={shown.ofSession} sessionId={shown.ofSession} />;
  return conversation ? <Chat key={conversation.sessionId} conversation={conversation} /> : null;
}

/** A link or a notification can lead to a computer that has been removed since. */
function NotPaired() {
  return (
    <>
      <header class="bar">
        <IconButton icon={ChevronLeft} class="back" label={t.back} isHarmless onClick={goBack} />
        <h1 class="heading">{t.computers.state.notPaired}</h1>
      </header>
      <p class="empty">{t.computers.gone}</p>
    </>
  );
}
