// Paths as tools and replies write them, and as the bridge takes them.

/**
 * `path` in the form that the bridge takes: relative to the session's `folder`, with forward slashes and no `.` or
 * `..`. Undefined if it lies outside that folder.
 */
export function projectPath(path: string, folder: string | undefined): string | undefined {
  const partsOf = (text: string) => text.split(/[/\\]/).filter((part) => part && part !== ".");
  const root = partsOf(folder ?? "");
  const isAbsolute = /^([/\\]|~[/\\]|[a-z]:[/\\])/i.test(path);
  if (isAbsolute && !folder) return undefined;
  const parts = isAbsolute ? [] : [...root];
  for (const part of partsOf(path)) {
    if (part !== "..") parts.push(part);
    else if (!parts.pop()) return undefined;
  }
  return root.every((part, at) => parts[at] === part) ? parts.slice(root.length).join("/") : undefined;
}

/** A path's folder, with its closing slash, and its last part. */
export function splitPath(path: string): [folder: string, name: string] {
  const at = Math.max(path.lastIndexOf("/"), path.lastIndexOf("\\")) + 1;
  return [path.slice(0, at), path.slice(at)];
}
