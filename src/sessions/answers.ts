// Turns a model's questions into ones that a phone can answer, and the phone's answers back into what DSH takes.
import { HostError } from "../host/errors.ts";
import type { Answer } from "../host/host.ts";
import type { Question } from "../host/schemas.ts";
import { oneLine } from "../runtime/text.ts";

/**
 * The questions as phones see them. An answer names its question by id and its options by label, but the model chooses
 * those, and may repeat one or leave it empty. So they are made distinct. Lone surrogates are replaced too, since a
 * phone would not send them back unchanged.
 */
export function answerable(questions: Question[]): Question[] {
  const areIdsDistinct =
    new Set(questions.map(({ id }) => id.toWellFormed()).filter(Boolean)).size === questions.length;
  return questions.map((question, index) => ({
    ...question,
    id: areIdsDistinct ? question.id.toWellFormed() : `${index + 1}`,
    options: withDistinctLabels(question.options),
  }));
}

/** A label that is blank, or looks like an earlier one, gets the number of its option: "Delete", "Delete (2)". */
function withDistinctLabels(options: Question["options"]): Question["options"] {
  const taken = new Set(options.map(({ label }) => oneLine(label)));
  const seen = new Set([""]);
  return options.map((option, index) => {
    let label = option.label.toWellFormed();
    if (seen.has(oneLine(label))) {
      do label = `${label.trim()} (${index + 1})`.trim(); while (taken.has(oneLine(label)));
    }
    seen.add(oneLine(label));
    return { ...option, label };
  });
}

/**
 * `answers` in the only form that DSH takes: with the model's own ids and labels, in the questions' order, no label
 * twice, no blank `custom`, and for a single choice either a label or free text (the text wins, since the person took
 * the trouble to type it). What cannot be mended without guessing is refused, and the question stays open.
 */
export function normalizeAnswers(asked: Question[], answers: Answer[]): Answer[] {
  const questions = answerable(asked);
  if (answers.some(({ id }) => !questions.some((question) => question.id === id))) {
    throw rejected("it names a question that was not asked");
  }
  return questions.map(({ id, multiSelect, options }, index) => {
    const answer = answers.find((answer) => answer.id === id);
    if (!answer) throw rejected(`question "${id}" has no answer`);
    const custom = answer.custom?.trim() ? answer.custom : undefined;
    const selected = custom && !multiSelect ? [] : [...new Set(answer.selected)];
    if (!multiSelect && selected.length > 1) throw rejected(`question "${id}" takes one option`);
    const labels = selected.map((shown) => {
      const option = asked[index]?.options[options.findIndex(({ label }) => label === shown)];
      if (!option) throw rejected(`question "${id}" has no such option`);
      return option.label;
    });
    return { id: asked[index]?.id ?? id, selected: [...new Set(labels)], ...custom && { custom } };
  });
}

function rejected(cause: string): HostError {
  return new HostError("invalid", `answer rejected: ${cause}`);
}
