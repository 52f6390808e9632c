// Approvals and questions.
import { useSignal } from "@preact/signals";
import { MessageCircleQuestionMark, ShieldAlert } from "lucide";
import { useId, useLayoutEffect } from "preact/hooks";
import type { Card, PendingApproval, PendingQuestion } from "../../sessions/views.ts";
import { t } from "../text/text.ts";
import { Diff } from "./diff.tsx";
import { Markdown } from "./markdown.tsx";
import { Fault, Icon, Literal, useAction, useGrowingBox, useRemote } from "./parts.tsx";

/** A card that has just come or moved may be under a finger that was meant for another. */
const SETTLE_MS = 600;

type Question = PendingQuestion["questions"][number];
type Answer = { selected: string[]; custom: string };

interface Props<C> {
  card: C;
  isLocked: boolean;
  respond(type: string, answer: object): void;
}

export function AskCard({ card, place }: { card: Card; place: number }) {
  const remote = useRemote();
  const [isSettled, { isBusy, error, run }] = [useSignal(false), useAction()];
  useLayoutEffect(() => {
    isSettled.value = false;
    const timer = setTimeout(() => isSettled.value = true, SETTLE_MS);
    return () => clearTimeout(timer);
  }, [place]);
  const respond = (type: string, answer: object) =>
    run(async () => {
      await remote.link.request(type, { requestId: card.requestId, ...answer }).catch((error) => {
        if (error.code !== "E_NOT_FOUND") throw error;
        // Or a person who denied it would believe that it had not run.
        const about = { notificationId: "", category: "late", sessionId: card.sessionId };
        remote.notice.value = { ...about, title: t.answeredElsewhere, body: "toolName" in card ? card.summary : "" };
      });
      remote.dropCard(card.requestId);
    });
  const props = { respond, isLocked: isBusy || !isSettled.value || remote.link.status.value !== "online" };
  return (
    <section class="card" aria-label={"questions" in card ? t.question : t.approval}>
      {"questions" in card ? <Questions card={card} {...props} /> : <Approval card={card} {...props} />}
      <Fault error={error} />
    </section>
  );
}

function Approval({ card, isLocked, respond }: Props<PendingApproval>) {
  const { toolName, riskLevel, summary, toolArguments, truncated } = card;
  const { command = "", old_string: before, new_string: after, ...rest } = fieldsOf(toolArguments) ??
    { command: toolArguments ?? summary };
  const isEdit = before !== undefined && after !== undefined;
  const others = Object.entries(
    isEdit ? rest : { ...rest, ...before && { old_string: before }, ...after && { new_string: after } },
  );
  const decide = (decision: string) => () => respond("approval.respond", { decision });
  return (
    <>
      <header>
        <Icon of={ShieldAlert} />
        <h2 class="grow">{t.approval}</h2>
        <span class="risk" data-risk={riskLevel}>{t.risk[riskLevel]}</span>
      </header>
      <div class="command">
        <b>
          <Literal text={toolName} />
        </b>
        {command && <pre><Literal text={command} /></pre>}
      </div>
      {others.length > 0 && (
        <dl>
          {others.map(([name, value]) => (
            <div key={name}>
              <dt>
                <Literal text={name} />
              </dt>
              <dd>
                <Literal text={value} />
              </dd>
            </div>
          ))}
        </dl>
      )}
      {isEdit && <Diff before={before} after={after} />}
      {truncated && <p class="note warning">{t.cutRequest}</p>}
      {toolArguments === undefined && <p class="note warning">{t.unknownCall}</p>}
      <div class="actions">
        <button type="button" class="button" disabled={isLocked} onClick={decide("deny")}>{t.deny}</button>
        <button
          type="button"
          class={`button ${riskLevel === "destructive" ? "danger" : "primary"}`}
          disabled={isLocked}
          onClick={decide("allow")}
        >
          {t.allow}
        </button>
      </div>
    </>
  );
}

/** Every argument as text. Undefined if they are not an object in JSON, as when they have been cut. */
function fieldsOf(json = ""): Record<string, string> | undefined {
  try {
    const fields = Object.entries(json.trimStart().startsWith("{") ? JSON.parse(json) : undefined);
    return Object.fromEntries(
      fields.map(([name, value]) => [name, typeof value === "string" ? value : JSON.stringify(value)]),
    );
  } catch {
    return undefined;
  }
}

function Questions({ card: { questions, truncated }, isLocked, respond }: Props<PendingQuestion>) {
  const answers = useSignal<Answer[]>(questions.map(() => ({ selected: [], custom: "" })));
  const isAnswered = answers.value.some(({ selected, custom }) => selected.length > 0 || custom.trim());
  function submit() {
    const given = answers.value.map(({ selected, custom }, at) => ({
      id: questions[at]?.id,
      selected,
      ...custom.trim() && { custom },
    }));
    respond("question.respond", { answers: given });
  }
  return (
    <>
      <header>
        <Icon of={MessageCircleQuestionMark} />
        <h2>{t.question}</h2>
      </header>
      {questions.map((question, at) => (
        <Choices
          key={at}
          question={question}
          answer={answers.value[at] as Answer}
          onChange={(answer) => answers.value = answers.value.with(at, answer)}
        />
      ))}
      {truncated && <p class="note warning">{t.cutRequest}</p>}
      <button type="button" class="button primary" disabled={isLocked || !isAnswered} onClick={submit}>
        {t.answer}
      </button>
    </>
  );
}

/** A single choice is either an option or free text, so choosing one clears the other. */
function Choices(
  { question, answer, onChange }: { question: Question; answer: Answer; onChange(answer: Answer): void },
) {
  const { multiSelect, options, detail } = question;
  const { selected, custom } = answer;
  const [name, hint] = [useId(), options.length > 0 ? t.otherAnswer : t.ownAnswer];
  const box = useGrowingBox(custom);
  const toggled = (label: string) =>
    selected.includes(label) ? selected.filter((it) => it !== label) : [...selected, label];
  return (
    <fieldset>
      <legend>{question.question}{multiSelect && <small>{t.chooseAny}</small>}</legend>
      {typeof detail === "string" && <Markdown text={detail} isStreaming={false} />}
      {options.map(({ label, description }, at) => (
        <label key={at} class="option">
          <input
            type={multiSelect ? "checkbox" : "radio"}
            name={name}
            checked={selected.includes(label)}
            onChange={() =>
              onChange(multiSelect ? { selected: toggled(label), custom } : { selected: [label], custom: "" })}
          />
          <span>{label}{typeof description === "string" && <small>{description}</small>}</span>
        </label>
      ))}
      <textarea
        class="field"
        ref={box}
        rows={1}
        aria-label={hint}
        placeholder={hint}
        maxLength={65536}
        value={custom}
        onInput={({ currentTarget }) =>
          onChange({ selected: multiSelect ? selected : [], custom: currentTarget.value })}
      />
    </fieldset>
  );
}
