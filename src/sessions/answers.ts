import { type Answer, HostError } from "../host/host.ts";
import type { Question } from "../host/shapes.ts";

/** The model chooses the ids, and a phone cannot answer one that is empty or repeated. Then all are numbered. */
export function answerable(questions: Question[]): Question[] {
  const ids = new Set(questions.map(({ id }) => id).filter(Boolean));
  return ids.size === questions.length ? questions : questions.map((question, i) => ({ ...question, id: `${i + 1}` }));
}

/**
 * `answers` in the only form that DSH takes: in the questions' order, no label twice, no blank `custom`, and
 * for a single choice either a label or free text (the text wins, since the person took the trouble to type it).
 * What cannot be mended without guessing is refused, and the question stays open.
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
    if (selected.some((label) => !options.some((option) => option.label === label))) {
      throw rejected(`question "${id}" has no such option`);
    }
    return { id: asked[index]?.id ?? id, selected, ...custom && { custom } };
  });
}

function rejected(cause: string): HostError {
  return new HostError("invalid", `answer rejected: ${cause}`);
}
