// What each of DSH's tools does with its arguments. Summaries, risk levels, tool rows and approval cards all read this
// one table, so they cannot disagree.
//
// A new tool needs a row with its kind and a role for each argument. Give whatever will be run the role `command` or
// `code`: summaries put that first, and `tool_summary.ts` searches it for destructive commands. If no role fits, add
// one to `protocol/objects.ts`, and then to `tool_summary.ts`, `tool_detail.ts` and `web/ui/approval.tsx`. The type
// check does not ask for those three.
import * as z from "zod";
import type { ArgumentRole, Edit, ToolKind } from "../protocol/objects.ts";
import { parseJson } from "../runtime/bytes.ts";

type Roles = Record<string, ArgumentRole>;

interface ToolEntry {
  /** For a tool that takes a verb, by verb. */
  kind?: ToolKind | Map<string | undefined, ToolKind>;
  /** By argument name. If a call has two arguments with the same role, the one that is listed first counts. */
  roles: Roles;
  onlyReads?: true;
}

/** These two arguments raise an approval, in whichever tool. */
const ESCALATION: Roles = { sandbox_permissions: "sandbox", justification: "reason" };

const SHELL: ToolEntry = {
  kind: "command",
  roles: {
    command: "command",
    description: "description",
    workdir: "folder",
    timeoutMs: "timeoutMs",
    run_in_background: "background",
  },
};
const READ: ToolEntry = { kind: "read", roles: { file_path: "path" }, onlyReads: true };
const SEARCH: ToolEntry = { kind: "search", roles: { pattern: "pattern", path: "path" }, onlyReads: true };
const SUBAGENT: ToolEntry = {
  kind: "agent",
  roles: { description: "subject", prompt: "text", run_in_background: "background" },
};
/** Releases of DSH differ in the name of the argument that says which agent is meant. */
const TO_AGENT: ToolEntry = {
  kind: "agent",
  roles: {
    agent: "subject",
    target: "subject",
    agent_id: "subject",
    subagent_id: "subject",
    name: "subject",
    message: "text",
  },
};

const TOOLS = new Map<string, ToolEntry>(Object.entries({
  bash: SHELL,
  pwsh: SHELL,
  run_code: { kind: "command", roles: { code: "code", description: "description" } },
  workflow: { kind: "agent", roles: { script: "code" } },
  cordis_define: { kind: "command", roles: { code: "code", purpose: "description" } },

  write: { kind: "write", roles: { file_path: "path", content: "content" } },
  edit: {
    kind: "edit",
    roles: { file_path: "path", old_string: "oldText", new_string: "newText", replace_all: "replaceAll" },
  },
  // Its `command` is only a verb, such as "view".
  str_replace_editor: {
    kind: new Map([["view", "read"], ["create", "write"], ["str_replace", "edit"], ["insert", "edit"]]),
    roles: {
      command: "operation",
      path: "path",
      file_text: "content",
      old_str: "oldText",
      new_str: "newText",
      insert_line: "insertLine",
    },
  },
  apply_patch: { kind: "edit", roles: { input: "patch" } },

  read: READ,
  read_image: { ...READ, kind: "image" },
  grep: SEARCH,
  glob: SEARCH,
  web_search: { kind: "web", roles: { query: "subject", queries: "subject" }, onlyReads: true },
  web_fetch: { kind: "web", roles: { url: "url" } },

  job_list: { kind: "job", roles: {}, onlyReads: true },
  job_output: { kind: "job", roles: { job_id: "subject" }, onlyReads: true },
  job_kill: { kind: "job", roles: { job_id: "subject", reason: "description" } },
  subagent: SUBAGENT,
  subagent_fork: SUBAGENT,
  spawn_teammate: { kind: "agent", roles: { name: "subject", description: "description" } },
  send_message: TO_AGENT,
  interrupt_agent: TO_AGENT,
  list_agents: { kind: "agent", roles: {}, onlyReads: true },
  get_goal: { kind: "goal", roles: {}, onlyReads: true },
  create_goal: { kind: "goal", roles: { objective: "subject" } },
  update_goal: { kind: "goal", roles: { objective: "subject", action: "subject" } },
  ralph: { kind: "agent", roles: { objective: "subject" } },
  ask_user_question: { kind: "question", roles: { question: "subject", questions: "subject" } },
  exit_plan_mode: { kind: "plan", roles: { plan: "text" } },
  todo_write: { kind: "todos", roles: {} },
  skill: { kind: "skill", roles: { name: "subject" } },
}));

/** A tool that is not in the table most likely uses these names as the others do. */
const UNKNOWN_TOOL: ToolEntry = {
  roles: {
    command: "command",
    code: "code",
    file_path: "path",
    path: "path",
    pattern: "pattern",
    url: "url",
    query: "subject",
    description: "description",
    name: "description",
    content: "text",
  },
};

const Fields = z.record(z.string(), z.unknown());
/** A list of queries or of questions is represented by its first item. */
const FirstOfList = z.tuple(
  [z.union([z.string(), z.object({ question: z.string() }).transform(({ question }) => question)])],
  z.unknown(),
);

/** One call, with its arguments looked up in the table. */
export class ToolCall {
  /** Undefined if the model wrote something else than a JSON object. */
  readonly fields: Record<string, unknown> | undefined;
  /** The roles of the arguments that this call has. */
  readonly roles: Roles;
  readonly onlyReads: boolean;
  readonly kind: ToolKind | undefined;
  /** Its result is a command's output, with an exit code. */
  readonly isShell: boolean;

  constructor(toolName: string, json: string) {
    const entry = TOOLS.get(toolName) ?? UNKNOWN_TOOL;
    const { kind, roles, onlyReads = false } = entry;
    const fields = this.fields = Fields.safeParse(parseJson(json)).data;
    const known = Object.entries({ ...roles, ...ESCALATION });
    this.roles = Object.fromEntries(known.filter(([name]) => fields?.[name] !== undefined));
    this.onlyReads = onlyReads;
    this.kind = kind instanceof Map ? kind.get(this.text("operation")) : kind;
    this.isShell = entry === SHELL;
  }

  value(role: ArgumentRole): unknown {
    const name = Object.keys(this.roles).find((name) => this.roles[name] === role);
    return name && this.fields?.[name];
  }

  text(role: ArgumentRole): string | undefined {
    const value = this.value(role);
    if (typeof value === "string") return value;
    return role === "subject" ? FirstOfList.safeParse(value).data?.[0] : undefined;
  }

  /** The change to one file that the call asks for, however large. */
  edit(): Edit | undefined {
    const [path, content] = [this.text("path"), this.text("content")];
    const [oldText, newText = "", insertLine] = [this.text("oldText"), this.text("newText"), this.value("insertLine")];
    // `str_replace_editor` takes a verb such as "create", and ignores the arguments that belong to its other verbs.
    const may = (verb: string) => (this.text("operation") ?? verb) === verb;
    if (!path) return undefined;
    if (may("create") && content !== undefined) return { path, operation: "create", newText: content };
    if (may("insert") && typeof insertLine === "number") return { path, operation: "insert", insertLine, newText };
    if (!may("str_replace") || oldText === undefined) return undefined;
    return oldText ? { path, operation: "replace", oldText, newText } : { path, operation: "create", newText };
  }

  /** The files that a patch adds, changes, moves or deletes. */
  patchedFiles(): { action: string; path: string }[] {
    const headers = this.text("patch")?.matchAll(/^\*\*\* (Add File|Update File|Delete File|Move to): (.+)$/gm) ?? [];
    return Array.from(headers, ([, action = "", path = ""]) => ({ action, path }));
  }
}
