import { ChevronLeft, ChevronRight } from "lucide";
import { go, goBack, sessionHash } from "../state/route.ts";
import { t } from "../text/text.ts";
import { AskCard } from "./cards.tsx";
import { Icon, IconButton, useRemote } from "./parts.tsx";

export function Inbox() {
  const { cards, sessions } = useRemote();
  return (
    <>
      <header class="bar">
        <IconButton icon={ChevronLeft} class="back" label={t.back} onClick={goBack} />
        <h1 class="heading">{t.inbox}</h1>
      </header>
      <div class="scroll">
        <div class="column">
          {cards.value.map((card, place) => {
            const session = sessions.value?.get(card.sessionId);
            return (
              <div key={card.requestId}>
                {session && (
                  <button type="button" class="label" onClick={() => go(sessionHash(session.id))}>
                    <span class="line">{[session.workspaceLabel, session.title].filter(Boolean).join(" · ")}</span>
                    <Icon of={ChevronRight} />
                  </button>
                )}
                <AskCard card={card} place={place} />
              </div>
            );
          })}
          {cards.value.length === 0 && <p class="empty">{t.inboxEmpty}</p>}
        </div>
      </div>
    </>
  );
}
