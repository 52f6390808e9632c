// The inbox screen: the open approvals and questions of all sessions.
import { ChevronLeft } from "lucide";
import { goBack } from "../state/route.ts";
import { t } from "../text/text.ts";
import { AskCard } from "./cards.tsx";
import { useComputer } from "./computer_context.ts";
import { IconButton, Spinner } from "./controls.tsx";
import { LacksScope } from "./errors.tsx";

export function Inbox() {
  const cards = useComputer().cards.value;
  return (
    <>
      <header class="bar">
        <IconButton icon={ChevronLeft} class="back" label={t.back} isHarmless onClick={goBack} />
        <h1 class="heading">{t.inbox}</h1>
      </header>
      <div class="scroll">
        <div class="column">
          {cards.map((card) => <AskCard key={card.requestId} card={card} />)}
          {cards.length === 0 && (
            <div class="empty">
              <WhyEmpty />
            </div>
          )}
        </div>
      </div>
    </>
  );
}

function WhyEmpty() {
  const computer = useComputer();
  if (computer.lacks("interactions.respond")) return <LacksScope scope="interactions.respond" />;
  if (computer.isHostUnreachable.value) return <p>{t.inboxUnknown}</p>;
  return computer.isCurrent.value ? <p>{t.inboxEmpty}</p> : <Spinner />;
}
