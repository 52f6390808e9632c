// Names projects so that two with the same name can be told apart.
import type { SessionSummary } from "../../protocol/objects.ts";

type Project = Pick<SessionSummary, "workspaceLabel" | "workspacePath">;

/** Its label, or as much of the end of its path as no project with the same label shares. */
export function projectName({ workspaceLabel, workspacePath = "" }: Project, all: Project[]): string | null {
  const namesakes = all.filter((it) => it.workspaceLabel === workspaceLabel && it.workspacePath !== workspacePath);
  if (!workspacePath || namesakes.length === 0) return workspaceLabel;
  const endOf = (path: string, parts: number) => path.split(/[/\\]/).slice(-parts).join("/");
  for (let parts = 2; parts < workspacePath.split(/[/\\]/).length; parts++) {
    const name = endOf(workspacePath, parts);
    if (namesakes.every((it) => endOf(it.workspacePath ?? "", parts) !== name)) return name;
  }
  return workspacePath;
}
