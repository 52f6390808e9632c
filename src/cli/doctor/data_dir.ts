// The check of `bridge doctor` on the data directory: that it is writable and private, and that its store can be read.
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import type { DshLogin } from "../../host/source.ts";
import { fingerprintOf } from "../../net/certificates/fingerprint.ts";
import { messageOf } from "../../runtime/text.ts";
import { ownDataDir } from "../../store/data_dir.ts";
import { Store, storePath } from "../../store/store.ts";
import { failed, type Finding, ok, warning } from "./finding.ts";

/**
 * A running bridge has the store locked. If none runs, the store is read here, and the saved login to DSH is returned.
 */
export async function checkDataDir(dir: string, isBridgeRunning: boolean): Promise<Finding & { login?: DshLogin }> {
  try {
    await testWriteIn(dir);
  } catch (error) {
    const advice = "Free some space on that disk, make the directory yours, or choose another with --data-dir.";
    return failed("Nothing can be written to the data directory.", advice, `${dir}: ${messageOf(error)}`);
  }
  if (!existsSync(storePath(dir))) {
    const advice = "If you have paired before, give the --data-dir that `serve` had then.";
    return warning("No bridge has used the data directory yet. It can be written to.", advice, dir);
  }
  if (!isBridgeRunning) return await readStore(dir);
  if (Deno.build.os !== "windows" && ((await Deno.stat(dir)).mode ?? 0) & 0o077) {
    return failed("Other users can enter the data directory.", "Run `chmod 700` on it.", dir);
  }
  return ok("The data directory is private, and can be written to.", dir);
}

/**
 * Writes and removes a test file. If `dir` does not exist, its nearest ancestor is used, so that nothing is created.
 */
async function testWriteIn(dir: string): Promise<void> {
  if (!existsSync(dir) && dirname(dir) !== dir) return testWriteIn(dirname(dir));
  const path = join(dir, `.doctor-${crypto.randomUUID()}`);
  try {
    await Deno.writeFile(path, new Uint8Array(4096), { createNew: true, mode: 0o600 });
  } finally {
    if (existsSync(path)) await Deno.remove(path);
  }
}

async function readStore(dir: string): ReturnType<typeof checkDataDir> {
  await using parts = new AsyncDisposableStack();
  try {
    parts.use(await ownDataDir(dir));
  } catch (error) {
    const advice = "If a bridge is just starting, try again. Otherwise stop it, or choose another --data-dir.";
    return failed("The data directory cannot be taken.", advice, messageOf(error));
  }
  try {
    const store = parts.adopt(await Store.open(dir), (store) => store.close());
    const [tls, login] = await Promise.all([store.get("tls"), store.get("dsh"), store.list("device")]);
    if (tls) fingerprintOf(tls.cert);
    return { ...ok("The data directory can be written to, and its store can be read.", dir), ...login && { login } };
  } catch (error) {
    const advice = "Upgrade if a newer bridge wrote it. Otherwise restore a backup, or move it away and pair again.";
    return failed("The store cannot be read.", advice, messageOf(error));
  }
}
