// Reads what git says of a session's folder, and sums it up in the button in the session's header.
import { FolderOpen, GitBranch } from "lucide";
import type { ChangedFile } from "../../../protocol/project.ts";
import { go, sessionHash } from "../../state/route.ts";
import { t } from "../../text/text.ts";
import { useComputer } from "../computer_context.ts";
import { Icon, IconButton } from "../controls.tsx";
import { useCachedReply } from "../hooks.ts";
import { LineCounts } from "../inline_text.tsx";
import { useProject } from "./project.ts";

export type Against = "head" | "base";

/** It is read again whenever a turn ends. */
export function useGitStatus(against: Against, isEnabled = true) {
  const { sessionId, conversation } = useProject();
  const readsFiles = useComputer().readsFiles.value;
  const options = { isEnabled: isEnabled && readsFiles, refreshKey: conversation.endedTurns.value };
  return useCachedReply("c2s.git.status", { sessionId, against }, options);
}

/** The way from a session to its changes, or where there is no git, to its files. */
export function ProjectButton({ isCovered }: { isCovered: boolean }) {
  const { sessionId } = useProject();
  const { reply: status } = useGitStatus("head", !isCovered);
  const open = (name: "changes" | "files") => go(sessionHash(sessionId, { name }));
  if (!useComputer().readsFiles.value) return null;
  if (!status) return <IconButton icon={FolderOpen} label={t.project.files} isHarmless onClick={() => open("files")} />;
  return (
    <button type="button" class="branch" onClick={() => open("changes")}>
      <span class="unseen">{t.project.changes}</span>
      <span class="inline">
        <Icon of={GitBranch} />
        <span class="line">{status.branch}</span>
      </span>
      {status.files.length > 0 && <LineCounts {...totalsOf(status.files)} />}
    </button>
  );
}

export function totalsOf(files: ChangedFile[]) {
  const sum = (side: "added" | "deleted") => files.reduce((total, file) => total + file[side], 0);
  return { added: sum("added"), deleted: sum("deleted") };
}
