// Reads the background work of the open session, and gives it to the rows and sheets that show it.
import { createContext } from "preact";
import { useMemo, useRef } from "preact/hooks";
import type { Subagent } from "../../../protocol/background.ts";
import type { Conversation } from "../../state/conversation.ts";
import { subagentsByRow } from "../../state/subagents.ts";
import { useComputer } from "../computer_context.ts";
import { useCachedReply } from "../hooks.ts";

/** By the seq of the row whose call started it. */
export const SubagentsContext = createContext<ReadonlyMap<number, Subagent>>(new Map());

export type Work = ReturnType<typeof useBackgroundWork>;

/** A session that is in no list is asked about too, since it may be a subagent. It is then `self`. */
export function useBackgroundWork({ sessionId, rows }: Conversation) {
  const computer = useComputer();
  const ownerId = useRef(sessionId);
  const session = computer.sessionOf(sessionId);
  const { reply, error, refresh } = useCachedReply("c2s.session.background", { sessionId }, {
    isEnabled: session ? Boolean(session.background) : computer.isCurrent.value,
    refreshKey: computer.sessionOf(ownerId.current)?.background?.revision,
  });
  ownerId.current = reply?.sessionId ?? sessionId;
  const own = reply?.subagents.filter(({ parentId }) => parentId === sessionId) ?? [];
  const pairs = own.length > 0 ? [...subagentsByRow(rows.value ?? [], own)] : [];
  const byRow = useMemo(() => new Map(pairs), [JSON.stringify(pairs)]);
  return { reply, error, refresh, byRow, self: reply?.subagents.find(({ id }) => id === sessionId) };
}
