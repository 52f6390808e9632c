// The card for an approval or a question. This is the part that both share: the heading, the session that asks, and the
// state of the answer.
import { ChevronRight, MessageCircleQuestionMark, ShieldAlert } from "lucide";
import type { Card } from "../../protocol/objects.ts";
import type { Answers } from "../state/answers.ts";
import { projectName } from "../state/projects.ts";
import { go, route, sessionHash } from "../state/route.ts";
import { t } from "../text/text.ts";
import { Approval } from "./approval.tsx";
import { useComputer } from "./computer_context.ts";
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
  const props = { respond, isLocked: status === "sending" || status === "inDoubt" || !computer.isOnline.value };
  const isQuestion = "questions" in card;
  return (
    <section class="card" aria-label={isQuestion ? t.question : t.approval}>
      <header>
        {status === "sending"
          ? <Spinner label={t.sent.pending} />
          : <Icon of={isQuestion ? MessageCircleQuestionMark : ShieldAlert} />}
        <h2 class="grow">{isQuestion ? t.question : t.approval}</h2>
        {!isQuestion && <span class="risk" data-risk={card.riskLevel}>{t.risk[card.riskLevel]}</span>}
      </header>
      <Origin card={card} />
      {isQuestion ? <Questions card={card} {...props} /> : <Approval card={card} {...props} />}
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
    <button type="button" class="origin" onClick={() => go(sessionHash(sessionId))}>
      {words}
      <Icon of={ChevronRight} />
    </button>
  );
}
