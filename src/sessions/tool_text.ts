// Tools' arguments and results are written for a model, in JSON and in tags. This turns them into lines for a person.
import * as z from "zod";
import { parseJson } from "../runtime/bytes.ts";

/** Values that are nested deeper are left out. The model chooses the depth, and recursion must not follow it. */
const MAX_DEPTH = 8;

const FILE_TAGS = /^<path>.*<\/path>\n<type>\w+<\/type>\n<content>\n/;
const SKILL_START = "\n<skill_instructions>\n";
const SKILL_END = "\n</skill_instructions>\n</skill_content>";
const CLIPPED_NOTE = /<response clipped><NOTE>[^<]{0,400}<\/NOTE>/g;

const TODO_MARKS = { pending: "○", in_progress: "◐", completed: "✓" };
const Todos = z.array(z.object({ content: z.string(), status: z.enum(["pending", "in_progress", "completed"]) }));
const Questions = z.array(z.object({
  id: z.string().optional(),
  question: z.string(),
  options: z.array(z.object({ label: z.string(), description: z.string().optional() })).default([]),
}));
const Answers = z.object({
  answers: z.array(z.object({ id: z.string(), selected: z.array(z.string()), custom: z.string().optional() })),
});
/** Parsing drops the goal's id and revision, which only the model needs. */
const Goal = z.object({
  goal: z.object({
    objective: z.string(),
    phase: z.string(),
    blockedReason: z.object({ message: z.string() }).transform(({ message }) => message).optional(),
    roundsStarted: z.int().optional(),
    maxGoalRounds: z.int().optional(),
  }).nullable(),
});

/** Any JSON value. Lists of todos and of questions have a form of their own. */
export function plainValue(value: unknown): string {
  if (!Array.isArray(value)) return outline(value, 0);
  const todos = Todos.safeParse(value).data;
  if (todos) return todos.map(({ content, status }) => `${TODO_MARKS[status]} ${content}`).join("\n");
  const lines = Questions.safeParse(value).data?.flatMap(({ question, options }) => [
    question,
    ...options.map(({ label, description }) => `- ${label}${description ? `: ${description}` : ""}`),
  ]);
  return lines?.join("\n") ?? outline(value, 0);
}

/**
 * A result's text without the tags or the JSON that DSH's own tools put around it. Tags and JSON in a file's text
 * stay. With the call's `questions`, answers are shown under them and not under their ids.
 */
export function plainResult(text: string, questions?: unknown): string {
  const [tags] = FILE_TAGS.exec(text) ?? [];
  if (tags && text.endsWith("\n</content>")) return text.slice(tags.length, -"\n</content>".length);
  if (text.startsWith("<skill_content ") && text.endsWith(SKILL_END) && text.includes(SKILL_START)) {
    return text.slice(text.indexOf(SKILL_START) + SKILL_START.length, -SKILL_END.length);
  }
  const json = /^\{"(answers|goal)":/.test(text) && text.endsWith("}") ? parseJson(text) : undefined;
  return json !== undefined && (plainAnswers(json, questions) ?? plainGoal(json)) || withoutClippedNotes(text);
}

/** The `minimal` preset's tools put a note in tags where they have dropped a part of the output. */
export function withoutClippedNotes(text: string): string {
  return text.replace(CLIPPED_NOTE, "…");
}

/** For a text that is JSON, or ends in a value that code has returned, which DSH indents over several lines. */
export function withPlainJson(text: string): string {
  const start = Math.max(text.lastIndexOf("\n{\n"), text.lastIndexOf("\n[\n")) + 1;
  const value = /^[[{]/.test(text.slice(start)) ? parseJson(text.slice(start)) : undefined;
  return value === undefined ? text : text.slice(0, start) + plainValue(value);
}

function plainAnswers(json: unknown, questions: unknown): string | undefined {
  const asked = new Map(Questions.safeParse(questions).data?.map(({ id, question }) => [id, question]));
  return Answers.safeParse(json).data?.answers.map(({ id, selected, custom }) =>
    `${asked.get(id) ?? id} → ${[...selected, custom].filter(Boolean).join(", ") || "—"}`
  ).join("\n");
}

function plainGoal(json: unknown): string | undefined {
  const parsed = Goal.safeParse(json).data;
  return parsed && plainValue(parsed.goal ?? parsed);
}

function outline(value: unknown, depth: number): string {
  if (typeof value !== "object" || value === null) return String(value ?? "—");
  if (depth === MAX_DEPTH) return "…";
  return Object.entries(value).map(([name, item]) => {
    const text = outline(item, depth + 1).trimEnd().replaceAll("\n", "\n  ") || "—";
    if (Array.isArray(value)) return `- ${text}`;
    const isNested = typeof item === "object" && text !== "—";
    return isNested || text.includes("\n") ? `${name}:\n  ${text}` : `${name}: ${text}`;
  }).join("\n");
}
