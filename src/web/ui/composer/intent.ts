// Decides what Send does with the text in the message box: send a prompt, run a command, or ask the person first.
import { MAX_COMMAND_LENGTH, MAX_PROMPT_LENGTH } from "../../../protocol/constants.ts";
import type { Computer } from "../../state/computer.ts";
import { commandIn } from "../../state/typed_text.ts";
import { t } from "../../text/text.ts";
import { presetQuestion } from "../session_labels.ts";

export interface Intent {
  kind: "prompt" | "command" | "export";
  text: string;
  /** Set if the person has to confirm it. */
  question?: { text: string; yes: string; isRisky: boolean };
}

interface Draft {
  sessionId: string;
  text: string;
  hasFiles: boolean;
  /** A subagent has no commands. */
  isSubagent: boolean;
}

/** Throws, with words for the person, if the text cannot be sent as it is. */
export async function intentOf(computer: Computer, { sessionId, text, hasFiles, isSubagent }: Draft): Promise<Intent> {
  if (text.length > MAX_PROMPT_LENGTH) throw new Error(t.promptTooLong);
  const typed = commandIn(text);
  if (!typed) return { kind: "prompt", text };
  const { client, welcome } = computer;
  const { name, argument, line } = typed;
  const has = (list: "commands" | "skills") =>
    !isSubagent && computer.can("sessions.read") && welcome.peek()?.capabilities[list];
  // The lists are read anew, since a command must never go to the model just because a copy of them was old.
  const [{ commands }, { skills }] = await Promise.all([
    has("commands") ? client.request("c2s.session.commands", { sessionId }) : { commands: [] },
    has("skills") ? client.request("c2s.session.skills", { sessionId }) : { skills: [] },
  ]).catch((error) => Promise.reject(error.code === "lost" ? new Error(t.offline) : error));
  const command = commands.find((command) => command.name === name);
  if (!command) {
    // DSH looks for a skill's name in an ordinary prompt.
    if (skills.some((skill) => skill.name === name)) return { kind: "prompt", text: line };
    return {
      kind: "prompt",
      text,
      question: { text: t.commands.unknown(name), yes: t.commands.sendAsText, isRisky: false },
    };
  }
  if (line.length > MAX_COMMAND_LENGTH) throw new Error(t.commands.tooLong);
  if (hasFiles && !command.input?.attachments) throw new Error(t.commands.noFiles(name));
  // On DSH this command does nothing but tell its own page to download.
  if (name === "export") return { kind: "export", text: line };
  if (name !== "permission") return { kind: "command", text: line };
  const { options } = await client.request("c2s.session.permissions", { sessionId });
  const preset = options.find(({ value, confirmation }) => confirmation && value === argument);
  return { kind: "command", text: line, ...preset && { question: presetQuestion(preset) } };
}
