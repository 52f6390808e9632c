// The inbox screen: the open approvals and questions of all sessions, on every computer.
import { ChevronLeft } from "lucide";
import { shownComputers } from "../state/account.ts";
import { goBack } from "../state/route.ts";
import { t } from "../text/text.ts";
import { AskCard } from "./cards.tsx";
import { useComputer } from "./computer_context.ts";
import { ComputerName } from "./computers/computer_name.tsx";
import { EachComputer } from "./computers/each_computer.tsx";
import { ComputerFilter } from "./computers/picker.tsx";
import { IconButton, Spinner } from "./controls.tsx";
import { LacksScope } from "./errors.tsx";

export function Inbox() {
  const shown = shownComputers.value;
  const withoutCards = shown.filter(({ cards }) => cards.value.length === 0);
  const unknown = withoutCards.filter((it) => !it.isCurrent.value || it.lacks("interactions.respond"));
  return (
    <>
      <header class="bar">
        <IconButton icon={ChevronLeft} class="back" label={t.back} isHarmless onClick={goBack} />
        <h1 class="heading">{t.inbox}</h1>
      </header>
      <div class="scroll">
        <div class="column">
          <ComputerFilter />
          <EachComputer of={shown}>
            <Cards />
          </EachComputer>
          {(unknown.length > 0 || withoutCards.length === shown.length) && (
            <div class="empty">
              {unknown.length === 0 && <p>{t.inboxEmpty}</p>}
              <EachComputer of={unknown}>
                <ComputerName />
                <WhyUnknown />
              </EachComputer>
            </div>
          )}
        </div>
      </div>
    </>
  );
}

function Cards() {
  return <>{useComputer().cards.value.map((card) => <AskCard key={card.requestId} card={card} />)}</>;
}

function WhyUnknown() {
  const computer = useComputer();
  if (computer.lacks("interactions.respond")) return <LacksScope scope="interactions.respond" />;
  return computer.isHostUnreachable.value ? <p>{t.inboxUnknown}</p> : <Spinner />;
}
