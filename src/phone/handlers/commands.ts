// The requests for skills, slash commands, permission presets and mentions.
import type { CommandResult } from "../../protocol/objects.ts";
import { PAGE_BYTES, truncateJson } from "../../sessions/truncate.ts";
import { type Call, subscriberOf } from "./call.ts";
import { runOnce } from "./once.ts";

const PERMISSION = "permission";

export async function listSkills({ payload, connection, sessions, reply }: Call<"c2s.session.skills">): Promise<void> {
  subscriberOf(connection).hasReadCommandLists = true;
  reply(truncateJson({ ...payload, skills: await sessions.skills.list(payload.sessionId) }, PAGE_BYTES));
}

export async function listCommands(call: Call<"c2s.session.commands">): Promise<void> {
  const { payload: { sessionId }, connection, sessions, reply } = call;
  subscriberOf(connection).hasReadCommandLists = true;
  const commands = await sessions.actions.commands(sessionId);
  const has = (name: string) => commands.some((command) => command.name === name);
  reply(truncateJson({ sessionId, commands, permissions: has(PERMISSION), export: has("export") }, PAGE_BYTES));
}

export async function listPermissions(call: Call<"c2s.session.permissions">): Promise<void> {
  const { payload: { sessionId }, connection, sessions, reply } = call;
  subscriberOf(connection).hasReadCommandLists = true;
  reply({ sessionId, ...await sessions.actions.permissions(sessionId) });
}

export async function references({ payload, sessions, reply }: Call<"c2s.session.references">): Promise<void> {
  reply({ ...truncateJson(await sessions.actions.references(payload)), ...payload });
}

export async function run(call: Call<"c2s.session.command">): Promise<void> {
  const { payload: { expectedDefinitionId, clientRequestId, ...request }, connection, sessions, reply } = call;
  const { sessionId, line, attachments } = request;
  const [name = ""] = line.slice(1).split(/\s/, 1);
  // A permission preset can switch approvals off, which amounts to allowing every one of them.
  if (name === PERMISSION) connection.authorize(["interactions.respond"]);
  let outcome: CommandResult | undefined;
  const dispatch = async () => {
    outcome = await sessions.actions.runCommand(name, request, expectedDefinitionId);
    return { command: { id: outcome.commandId, kind: outcome.result.kind } };
  };
  const content = ["command", sessionId, line, attachments.map(({ type, name, data }) => [type, name, data])];
  const { command } =
    await (clientRequestId ? runOnce(call, { clientRequestId, sessionId, content, dispatch }) : dispatch());
  // The journal stores no text. The transcript has it.
  const replay = { commandId: command?.id ?? "", result: { kind: command?.kind ?? "error" }, replayed: true } as const;
  reply(truncateJson({ sessionId, ...outcome ?? replay }));
}

export async function feedback({ payload, sessions, reply }: Call<"c2s.session.feedback">): Promise<void> {
  await sessions.actions.feedback(payload);
  reply({ sessionId: payload.sessionId });
}
