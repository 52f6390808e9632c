// Skills and slash commands.
import { fit, PAGE_BYTES } from "../../sessions/truncate.ts";
import { ProtocolError } from "../errors.ts";
import { type Call, feedOf, type Payload } from "./call.ts";

const PERMISSION = "permission";

export async function listSkills({ sessionId }: Payload<"Session">, call: Call): Promise<void> {
  feedOf(call).hasMenus = true;
  const skills = await call.sessions.requireHost().skills({ sessionId });
  call.reply("s2c.session.skills", fit({ sessionId, skills }, PAGE_BYTES));
}

export async function listCommands({ sessionId }: Payload<"Session">, call: Call): Promise<void> {
  feedOf(call).hasMenus = true;
  const commands = await call.sessions.requireHost().commands.list(sessionId);
  const has = (name: string) => commands.some((command) => command.name === name);
  const catalog = { sessionId, commands, permissions: has(PERMISSION), export: has("export") };
  call.reply("s2c.session.commands", fit(catalog, PAGE_BYTES));
}

export async function listPermissions({ sessionId }: Payload<"Session">, call: Call): Promise<void> {
  feedOf(call).hasMenus = true;
  const permissions = await call.sessions.requireHost().commands.permissions(sessionId);
  call.reply("s2c.session.permissions", { sessionId, ...permissions });
}

export async function runCommand({ expectedDefinitionId, ...request }: Payload<"RunCommand">, call: Call) {
  const { sessionId, line, attachments } = request;
  const [name = ""] = line.slice(1).split(/\s/, 1);
  // A preset can switch approvals off, which is as good as giving them all.
  if (name === PERMISSION) call.client.authorize(["interactions.respond"]);
  const { commands } = call.sessions.requireHost();
  const command = (await commands.list(sessionId)).find((command) => command.name === name);
  if (!command) throw new ProtocolError("E_NOT_FOUND", `This session has no command /${name}`);
  if (expectedDefinitionId !== undefined && expectedDefinitionId !== command.definitionId) {
    throw new ProtocolError("E_NOT_FOUND", `/${name} is now another command. Choose it again`);
  }
  if (attachments.length > 0 && !command.input?.attachments) {
    throw new ProtocolError("E_PROTOCOL", `/${name} takes no attachments`);
  }
  call.reply("s2c.session.commandResult", fit({ sessionId, ...await commands.run(request) }));
}

export async function feedback(request: Payload<"Feedback">, { sessions, reply }: Call): Promise<void> {
  await sessions.requireHost().commands.feedback(request);
  reply("s2c.ack", { sessionId: request.sessionId });
}
