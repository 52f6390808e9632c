// What the screens of one session's folder share, given to them as a context.
import { type Signal, signal } from "@preact/signals";
import { createContext } from "preact";
import { useContext, useEffect, useMemo } from "preact/hooks";
import type { Conversation } from "../../state/conversation.ts";
import { ProjectFiles } from "../../state/project_files.ts";
import { type Anchor, Review } from "../../state/review.ts";
import { useComputer } from "../computer_context.ts";

interface Project {
  sessionId: string;
  conversation: Conversation;
  files: ProjectFiles;
  review: Review;
  /** The line whose comment is being written. */
  editing: Signal<Anchor | undefined>;
}

export const ProjectContext = createContext<Project | undefined>(undefined);

export function useProject(): Project {
  return useContext(ProjectContext) as Project;
}

export function useNewProject(conversation: Conversation): Project {
  const computer = useComputer();
  const { sessionId } = conversation;
  const project = useMemo((): Project => ({
    sessionId,
    conversation,
    files: new ProjectFiles(computer.client, sessionId, () => computer.sessionOf(sessionId)?.workspacePath),
    review: new Review(sessionId, computer.storage),
    editing: signal(undefined),
  }), [conversation]);
  useEffect(() => {
    const load = () => project.review.load();
    addEventListener("storage", load);
    return () => removeEventListener("storage", load);
  }, [project]);
  return project;
}
