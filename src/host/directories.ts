// Lists and makes directories on the computer, so that a person can choose a project folder from a phone.
import { mkdir, stat } from "node:fs/promises";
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

/** A folder that is there, but may not be looked at, is not missing. */
export function isMissing(path: string): Promise<boolean> {
  return stat(path).then((found) => !found.isDirectory(), ({ code }) => code === "ENOENT" || code === "ENOTDIR");
}

/**
 * Makes only the last part of the path, so that a mistyped parent is reported. DSH has a call for this, but turns it
 * off together with its listing.
 */
export async function makeDirectory(path: string): Promise<void> {
  await mkdir(path).catch(({ code }) => {
    if (code === "EEXIST") return;
    if (code === "ENOENT") throw new HostError("not-found", `Cannot make ${path}: ${dirname(path)} does not exist`);
    throw new HostError("invalid", `Cannot make ${path}: ${code === "EACCES" ? "permission denied" : code}`);
  });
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
