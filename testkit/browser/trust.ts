// Makes a browser trust a certificate authority of a test's own, in the NSS database that Chromium and Firefox read.
import { execFileSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { findProgram } from "../system/programs.ts";

/** Elsewhere Chromium asks the system which roots to trust, and a test must not change that. */
export const CERTUTIL = Deno.build.os === "linux" && findProgram("certutil");

/** Makes a database in the folder `dir`, in which `root` (in PEM) may vouch for servers. */
export function trustRoot(dir, root) {
  mkdirSync(dir, { recursive: true });
  const database = ["-d", `sql:${dir}`];
  execFileSync(CERTUTIL, ["-N", "--empty-password", ...database]);
  execFileSync(CERTUTIL, ["-A", "-a", "-n", "Test root", "-t", "C,,", ...database], { input: root });
}
