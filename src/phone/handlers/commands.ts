// The requests for skills, slash commands and permission presets.
import { PAGE_BYTES, truncateJson } from "../../sessions/truncate.ts";
import { type Call, subscriberOf } from "./call.ts";

const PERMISSION = "permission";

export async function listSkills({ payload, connection, sessions, reply }: Call<"c2s.session.skills">): Promise<void> {
  subscriberOf(connection).hasReadCommandLists = true;
  reply(truncateJson({ ...payload, skills: await sessions.actions.skills(payload.sessionId) }, PAGE_BYTES));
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

export async function run({ payload, connection, sessions, reply }: Call<"c2s.session.command">): Promise<void> {
  const { expectedDefinitionId, ...request } = payload;
  const [name = ""] = request.line.slice(1).split(/\s/, 1);
  // A permission preset can switch approvals off, which amounts to allowing every one of them.
  if (name === PERMISSION) connection.authorize(["interactions.respond"]);
  const result = await sessions.actions.runCommand(name, request, expectedDefinitionId);
  reply(truncateJson({ sessionId: request.sessionId, ...result }));
}

export async function feedback({ payload, sessions, reply }: Call<"c2s.session.feedback">): Promise<void> {
  await sessions.actions.feedback(payload);
  reply({ sessionId: payload.sessionId });
}
