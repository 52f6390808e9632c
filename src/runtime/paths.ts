// Compares absolute paths by their spelling.
import { dirname, sep } from "node:path";

export function isWithin(folder: string, path: string): boolean {
  return path === folder || path.startsWith(folder.endsWith(sep) ? folder : folder + sep);
}

/** `path` and each folder above it, nearest first. */
export function selfAndParents(path: string): string[] {
  return dirname(path) === path ? [path] : [path, ...selfAndParents(dirname(path))];
}
