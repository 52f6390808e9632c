// The card for an approval or a question. This is the part that both share: the heading, the session that asks, and the
// state of the answer.
import { ChevronRight, MessageCircleQuestionMark, ShieldAlert } from "lucide";
import type { Card } from "../../protocol/objects.ts";
import { hasSeveral, nameOf } from "../state/account.ts";
import type { Answers } from "../state/answers.ts";
import { projectName } from "../state/projects.ts";
import { go, route, sessionHash } from "../state/route.ts";
import { t } from "../text/text.ts";
import { Approval } from "./approval.tsx";
import { useComputer } from "./computer_context.ts";
import { ComputerName } from "./computers/computer_name.tsx";
import { Icon, Spinner } from "./controls.tsx";
import { ErrorMessage } from "./errors.tsx";
import { useAction } from "./hooks.ts";
import { Questions } from "./questions.tsx";
import { titleOf } from "./session_labels.ts";

export function AskCard({ card }: { card: Card }) {
  const computer = useComputer();
  const { error, run } = useAction();
  const status = computer.answers.of(card.requestId)?.status;
  const respond = (reply: Parameters<Answers["give"]>[1]) => run(() => computer.answers.give(card, reply));
  // A card from the phone's storage may have been answered long ago.
  const takesAnswers = computer.isOnline.value && !computer.areCardsStored.value;
  const props = { respond, isLocked: status === "sending" || status === "inDoubt" || !takesAnswers };
  const isQuestion = "questions" in card;
  const title = isQuestion ? t.question : t.approval;
  return (
    <section class="card" aria-label={hasSeveral.value ? `${title}, ${nameOf(computer)}` : title}>
      <header>
        {status === "sending"
          ? <Spinner label={t.sent.pending} />
          : <Icon of={isQuestion ? MessageCircleQuestionMark : ShieldAlert} />}
        <h2 class="grow">{title}</h2>
        {!isQuestion && <span class="risk" data-risk={card.riskLevel}>{t.risk[card.riskLevel]}</span>}
      </header>
      <ComputerName />
      <Origin card={card} />
      {isQuestion ? <Questions card={card} {...props} /> : <Approval card={card} {...props} />}
      {computer.areCardsStored.value && <p class="note">{t.copies.unconfirmed}</p>}
      <ErrorMessage error={error} />
    </section>
  );
}

function Origin({ card: { sessionId, bySubagent } }: { card: Card }) {
  const computer = useComputer();
  const session = computer.sessionOf(sessionId);
  const name = session && [projectName(session, computer.allSessions), titleOf(session)].filter(Boolean).join(" · ");
  const words = <span class="grow">{bySubagent && <b>{t.bySubagent}</b>}{name}</span>;
  if (!session || route.value.page === "session") return name || bySubagent ? <p class="origin">{words}</p> : null;
  return (
    <button type="button" class="origin" onClick={() => go(sessionHash(sessionId), computer.id)}>
      {words}
      <Icon of={ChevronRight} />
    </button>
  );
}
