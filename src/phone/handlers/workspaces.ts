// The requests for choosing where a new session works: DSH's workspaces, and the computer's folders.
import { PAGE_BYTES, truncateJson } from "../../sessions/truncate.ts";
import type { Call } from "./call.ts";

export async function list({ sessions, reply }: Call<"c2s.workspaces.list">): Promise<void> {
  sessions.assertConnected();
  reply(truncateJson({ workspaces: await sessions.actions.workspaces() }, PAGE_BYTES));
}

export async function create({ payload, sessions, reply }: Call<"c2s.workspace.create">): Promise<void> {
  const { workspace, created } = await sessions.actions.createWorkspace(payload);
  reply({ workspace: truncateJson(workspace, PAGE_BYTES), created });
}

export async function listDirectory({ payload, sessions, reply }: Call<"c2s.directory.list">): Promise<void> {
  reply(truncateJson(await sessions.actions.listDirectory(payload.path), PAGE_BYTES));
}

export async function pickDirectory({ connection, sessions, reply }: Call<"c2s.directory.pick">): Promise<void> {
  reply({ path: await sessions.actions.pickDirectory(connection.frames.socket.closing) });
}
