// The form of a question card. What is filled in is kept as a draft, so that leaving the screen loses nothing.
import { useSignal } from "@preact/signals";
import { useId } from "preact/hooks";
import type { PendingQuestion, Question } from "../../protocol/objects.ts";
import type { QuestionAnswers } from "../state/answers.ts";
import type { DraftAnswer } from "../state/drafts.ts";
import { t } from "../text/text.ts";
import { useComputer } from "./computer_context.ts";
import { Button } from "./controls.tsx";
import { useAutoHeight } from "./hooks.ts";
import { Markdown } from "./markdown.tsx";
import { guard } from "./tap_guard.ts";

const BLANK: DraftAnswer = { selected: [], custom: "" };

interface Props {
  card: PendingQuestion;
  isLocked: boolean;
  respond(reply: { answers: QuestionAnswers }): void;
}

export function Questions({ card: { requestId, sessionId, questions, truncated }, isLocked, respond }: Props) {
  const { drafts } = useComputer();
  const [draft, isWarned] = [useSignal(drafts.answersOf(requestId)?.answers ?? []), useSignal(false)];
  const answers = questions.map((_, at) => draft.value[at] ?? BLANK);
  const blanks = answers.filter(isBlank).length;
  const showsWarning = isWarned.value && blanks > 0;
  function change(at: number, answer: DraftAnswer) {
    draft.value = answers.with(at, answer);
    drafts.setAnswers(requestId, { sessionId, answers: draft.value });
  }
  function submit() {
    if (blanks > 0 && !isWarned.value) return isWarned.value = true;
    const given = questions.map((question, at) => {
      const { selected, custom } = answers[at] ?? BLANK;
      return { id: question.id, selected, ...custom.trim() && takesText(question, selected) && { custom } };
    });
    respond({ answers: given });
  }
  return (
    <>
      {questions.map((question, at) => (
        <Choices
          key={at}
          question={question}
          answer={answers[at] ?? BLANK}
          isWarned={showsWarning}
          onChange={(answer) => change(at, answer)}
        />
      ))}
      {truncated && <p class="note warning">{t.truncatedRequest}</p>}
      {showsWarning && <p class="note warning" role="alert">{t.unanswered(blanks, questions.length)}</p>}
      <Button class="primary" disabled={isLocked || blanks === questions.length} onClick={submit}>
        {showsWarning ? t.answerAnyway : t.answer}
      </Button>
    </>
  );
}

function isBlank({ selected, custom }: DraftAnswer): boolean {
  return selected.length === 0 && !custom.trim();
}

/** The label that approves a plan. Undefined for any other question. */
function approveLabelOf({ intent }: Question): unknown {
  const { kind, approve } = Object(intent);
  return kind === "plan-review" ? approve : undefined;
}

/**
 * Whether typed text is sent along with `selected`. For a single choice, DSH takes an option or text but not both. In a
 * plan review, text means "keep planning", so it can go with any option but the one that approves.
 */
function takesText(question: Question, selected: string[]): boolean {
  const approve = approveLabelOf(question);
  return question.multiSelect || selected.length === 0 || (approve !== undefined && selected[0] !== approve);
}

interface ChoicesProps {
  question: Question;
  answer: DraftAnswer;
  isWarned: boolean;
  onChange(answer: DraftAnswer): void;
}

function Choices({ question, answer, isWarned, onChange }: ChoicesProps) {
  const { header, multiSelect, options, detail } = question;
  const { selected, custom } = answer;
  const hint = approveLabelOf(question) ? t.planFeedback : options.length > 0 ? t.otherAnswer : t.ownAnswer;
  const [name, box] = [useId(), useAutoHeight(custom)];
  const toggled = (label: string) =>
    selected.includes(label) ? selected.filter((it) => it !== label) : [...selected, label];
  return (
    <fieldset>
      <legend>
        {typeof header === "string" && header && <span class="topic">{header}</span>}
        {question.question}
        {multiSelect && <small>{t.chooseAny}</small>}
        {isWarned && isBlank(answer) && <small class="missing">{t.noAnswer}</small>}
      </legend>
      {typeof detail === "string" && <Markdown text={detail} isStreaming={false} />}
      {options.map(({ label, description }, at) => (
        <label key={at} class="option">
          <input
            ref={guard}
            type={multiSelect ? "checkbox" : "radio"}
            name={name}
            checked={selected.includes(label)}
            onChange={() => onChange({ selected: multiSelect ? toggled(label) : [label], custom })}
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
          onChange({ selected: takesText(question, selected) ? selected : [], custom: currentTarget.value })}
      />
      {custom.trim() && !takesText(question, selected) && <p class="note">{t.textNotSent}</p>}
    </fieldset>
  );
}
