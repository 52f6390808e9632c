// Acts as DSH's own web page on the computer. Tests use it to race a phone in answering an approval or a question, and
// to see what DSH has logged.
import { eventually } from "../../inbox.ts";
import { openProxyDesktop } from "./proxy_api.ts";
import { openRemoteDesktop } from "./remote_api.ts";
import { send } from "./wire.ts";

/** `url` is the one that `dsh web` prints. Only the Proxy API answers without a login. */
export async function openDesktop(url) {
  const { status } = await send(new URL(url).origin, "host.describe", {});
  const { api, call, close, act, approval, question, records } =
    await (status === 200 ? openProxyDesktop : openRemoteDesktop)(url);

  /** The data of a session's logged events of one type. */
  const logged = async (sessionId, type) =>
    (await records(sessionId, 1000)).filter(({ event }) => event.type === type).map(({ event }) => event.data);

  return {
    /** "proxy" or "remote". */
    api,
    /** Any call, by the name and arguments that it has in `api`. */
    call,
    close,
    /**
     * These wait until the session asks, and give a function that answers: with "allowed-once" or "rejected", and
     * with the list of answers. It gives no receipt, because the Remote API reports a late answer as ok.
     */
    approval,
    question,
    create: async (cwd, agentPreset) => (await act("session", "create", { cwd, agentPreset })).sessionId,
    fork: async (sessionId) => (await act("session", "fork", { sessionId })).sessionId,
    archive: (sessionId) => act("workspace", "archiveSession", { sessionId }),
    renameWorkspace: (workspaceId, title) => act("workspace", "rename", { workspaceId, title }),
    logged,
    /** Waits until the session has finished its first turn. */
    turnEnded: (sessionId) => eventually(async () => (await logged(sessionId, "turn/end")).length > 0),
    /** The messages that a person sent, without the context that DSH adds. */
    prompts: async (id) => (await logged(id, "user/message")).filter(({ source }) => source.kind === "user"),
    /** The text of each tool result. Older releases wrap it in a block of its own. */
    outputs: async (sessionId) =>
      (await logged(sessionId, "tool/result")).map(({ message: { content: [block] } }) =>
        (block.content?.[0] ?? block).text
      ),
  };
}
