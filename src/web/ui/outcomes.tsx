// Banners that say what became of an answer that the bridge did not confirm. Each stays, on every screen, until the
// person closes it.
import { X } from "lucide";
import type { GivenAnswer } from "../state/answers.ts";
import { go, sessionHash } from "../state/route.ts";
import { t } from "../text/text.ts";
import { useComputer } from "./computer_context.ts";
import { ComputerName } from "./computers/computer_name.tsx";
import { Button, IconButton } from "./controls.tsx";
import { EscapedText } from "./inline_text.tsx";

export function Outcomes() {
  const { id, answers, drafts } = useComputer();
  function restore(answer: GivenAnswer) {
    drafts.of(answer.sessionId).prepend(answer.typed ?? "");
    answers.dismiss(answer);
    go(sessionHash(answer.sessionId), id);
  }
  return (
    <>
      {answers.all.value.filter(({ status }) => status !== "sending").map((answer) => (
        <div key={answer.requestId} class="banner" data-status={answer.status}>
          <p>
            <ComputerName />
            <strong>{wordsFor(answer)}</strong>
            <code class="line">
              <EscapedText text={answer.summary} />
            </code>
          </p>
          {answer.typed && (
            <Button
              class="small"
              onClick={() => restore(answer)}
            >
              {t.queue.restore}
            </Button>
          )}
          {answer.status !== "inDoubt" && (
            <IconButton
              icon={X}
              label={t.close}
              onClick={() => answers.dismiss(answer)}
            />
          )}
        </div>
      ))}
    </>
  );
}

function wordsFor({ status, decision }: GivenAnswer): string {
  if (status === "allowed" && decision === "deny") return t.outcome.lateDeny;
  if (status === "denied" && decision === "allow") return t.outcome.lateAllow;
  if (status === "unknown" && !decision) return t.outcome.questionGone;
  return status === "sending" ? t.sent.pending : t.outcome[status];
}
