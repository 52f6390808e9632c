// Lists the computer's directories, so that a person can choose a project folder from a phone.
import { basename, dirname, join, resolve } from "node:path";
import { HostError, isHostError } from "./errors.ts";
import type { Host } from "./host.ts";
import type { DirectoryListing } from "./schemas.ts";

const MAX_ENTRIES = 1000;

/**
 * DSH turns its listing off wherever it can show a folder dialog instead. The bridge runs on the same computer, so it
 * then reads the directory itself.
 */
export async function listDirectory(host: Host, path: string | undefined): Promise<DirectoryListing> {
  try {
    return await host.listDirectory({ path });
  } catch (error) {
    if (!isHostError(error, "unsupported")) throw error;
    return listLocally(resolve(path ?? host.home), host.home);
  }
}

async function listLocally(path: string, home: string): Promise<DirectoryListing> {
  const names: string[] = [];
  try {
    for await (const { name, isDirectory, isSymlink } of Deno.readDir(path)) {
      if (isDirectory || (isSymlink && await leadsToDirectory(join(path, name)))) names.push(name);
    }
  } catch (error) {
    const cause = error instanceof Deno.errors.PermissionDenied ? "permission denied" : "no such directory";
    throw new HostError("not-found", `Cannot list ${path}: ${cause}`);
  }
  names.sort((a, b) => a.localeCompare(b));
  const entries = names.slice(0, MAX_ENTRIES).map((name) => entry(join(path, name)));
  return { path, home, crumbs: ancestry(path).map(entry), entries, truncated: names.length > MAX_ENTRIES };
}

function leadsToDirectory(link: string): Promise<boolean> {
  return Deno.stat(link).then(({ isDirectory }) => isDirectory, () => false);
}

function ancestry(path: string): string[] {
  return dirname(path) === path ? [path] : [...ancestry(dirname(path)), path];
}

function entry(path: string) {
  const name = basename(path) || path;
  return { name, path, hidden: name.startsWith(".") };
}
