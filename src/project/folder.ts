// Finds a session's folder on the disk. Git and the file browser see nothing outside it.
import { realpath } from "node:fs/promises";
import { PROJECT_REFUSALS, type ProjectRefusal } from "../protocol/project.ts";
import { ProjectError } from "./errors.ts";

/** The folder's path with all links resolved, so that other resolved paths can be compared with it. */
export async function realFolder(
  folder: string,
  ifMissing: ProjectRefusal = PROJECT_REFUSALS.noFolder,
): Promise<string> {
  return await realpath(folder).catch(() => {
    throw new ProjectError("E_NOT_FOUND", ifMissing);
  });
}
