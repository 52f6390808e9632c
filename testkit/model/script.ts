// Finds the script in the conversation that DSH sends to the scripted model, and plays it as pieces of a reply that
// belong to no wire format. server.ts lists a script's verbs.
import { DEMO_SCRIPT } from "../example_project.ts";

export type Message = { role: string; text: string };
type Step = { verb: string; rest: string };
/** A reply ends with a `finish`, unless it is cut. */
export type Piece =
  | { type: "text" | "thinking"; text: string }
  | { type: "call"; id: string; name: string; json: string }
  | { type: "finish"; reason: "stop" | "length" | "call" };

export const SAMPLE_QUESTIONS = [
  { id: "plan", question: "Which plan?", options: [{ label: "A", description: "Small" }, { label: "B" }] },
  { id: "extras", question: "Extras?", multi_select: true, options: [{ label: "Docs" }, { label: "Tests" }] },
  { id: "note", question: "Anything else?" },
];
export const SAMPLE_TODOS = [
  { content: "Read", status: "completed" },
  { content: "Fix", status: "in_progress" },
  { content: "Test", status: "pending" },
];

const TOOLS: Record<string, (rest: string) => [name: string, args: unknown]> = {
  bash: (command) => ["bash", { command, description: "Run a command" }],
  approve: (command) => ["bash", {
    command,
    description: "Run a command",
    sandbox_permissions: "danger-full-access",
    justification: "The script asks for it.",
  }],
  ask: (json) => ["ask_user_question", { questions: json ? JSON.parse(json) : SAMPLE_QUESTIONS }],
  todos: (json) => ["todo_write", { todos: json ? JSON.parse(json) : SAMPLE_TODOS }],
  subagent: (prompt) => ["subagent", { description: "Delegated task", prompt, run_in_background: false }],
  tool: (rest) => [rest.slice(0, rest.indexOf(" ")), JSON.parse(rest.slice(rest.indexOf(" ")))],
};

const OK: Step[] = [{ verb: "say", rest: "ok" }];
/** Verbs that add nothing to a reply. DSH takes an empty reply for a failure, so alone they are answered with "ok". */
const SILENT = ["fail", "usage"];
const sleep = (ms: number) => new Promise((resolve) => setTimeout(resolve, Math.max(0, ms)));
const parse = ({ text }: Message): Step[] =>
  [...text.replace(/^!demo\b.*/m, () => DEMO_SCRIPT).matchAll(/^!(\w+) ?(.*)$/gm)].map(([, verb, rest]) => ({
    verb,
    rest,
  }));
const isInjected = ({ text }: Message) => /^(<system-reminder>|Current runtime context)/.test(text);

/** The part of the script that this request has to play. */
export function stepsFor(messages: Message[], tools?: unknown[]): Step[] {
  if (!tools?.length) return [{ verb: "say", rest: "Scripted title" }]; // side requests carry no tools
  const at = messages.findLastIndex((m) => m.role === "user" && parse(m).length > 0);
  const since = messages.slice(at + 1);
  // A script is spent once it was answered and the user spoke again. From DSH 0.2 a subagent's result comes as a notice
  // in the user's role, in several blocks of which only the first is marked.
  const answered = since.findIndex((m) => m.role === "assistant");
  const spoken = since.slice(answered).find((m) => m.role === "user" && !isInjected(m));
  const spent = answered >= 0 && spoken && !spoken.text.startsWith("Background subagent");
  const replies: Step[][] = [[]];
  for (const step of at < 0 || spent ? [] : parse(messages[at])) {
    replies[replies.length - 1].push(step);
    if (step.verb in TOOLS) replies.push([]);
  }
  const steps = replies[since.filter((m) => m.role === "assistant").length];
  return steps?.length ? steps : OK;
}

/** It is not one of the pieces, because the Messages dialect reports it before the first of them. */
export function inputTokensOf(steps: Step[]): number {
  return Number(steps.findLast(({ verb }) => verb === "usage")?.rest ?? 100);
}

export async function* play(steps: Step[], gone: () => boolean, released: Set<string>): AsyncGenerator<Piece> {
  let reason: "stop" | "length" | "call" = "stop";
  for (const { verb, rest } of steps.every(({ verb }) => SILENT.includes(verb)) ? OK : steps) {
    const [a, b] = rest.split(" ").map(Number);
    if (verb === "say") yield { type: "text", text: rest };
    else if (verb === "text") yield { type: "text", text: JSON.parse(rest) };
    else if (verb === "think") yield { type: "thinking", text: rest };
    else if (verb === "big") yield { type: "text", text: "x".repeat(a) };
    else if (verb === "sleep") await sleep(a);
    else if (verb === "length") reason = "length";
    else if (verb === "cut") return;
    else if (verb === "break") return await sleep(50);
    else if (verb === "hang") { while (!gone()) await sleep(20); }
    else if (verb === "wait") { while (!gone() && !released.has(rest)) await sleep(5); }
    else if (verb === "stream") {
      const start = Date.now();
      for (let i = 0; i < a && !gone(); i++) {
        if (b > 0) await sleep(start + i * 1000 / b - Date.now());
        yield { type: "text", text: `[${i}@${Date.now()}]` };
      }
    } else if (verb in TOOLS) {
      const [name, args] = TOOLS[verb](rest);
      yield { type: "call", id: `call_${crypto.randomUUID().slice(0, 8)}`, name, json: JSON.stringify(args) };
      reason = "call";
    }
  }
  yield { type: "finish", reason };
}
