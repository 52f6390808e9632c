// Tells the user of a DSH that the bridge started and has left running.
import { existsSync } from "node:fs";
import { findOwnProcess } from "../../host/launch/own_process.ts";
import { messageOf } from "../../runtime/text.ts";

export async function mentionOwnDsh(dataDir: string): Promise<void> {
  if (Deno.build.os === "windows" || !existsSync(dataDir)) return;
  try {
    const { pid } = await findOwnProcess(dataDir) ?? {};
    if (pid) console.log(`The DSH that the bridge started goes on running, with any turn. \`kill ${pid}\` stops it.`);
  } catch (error) {
    // The command has done its work by now, and must not seem to have failed.
    console.error(`note: A DSH that the bridge started may still be running. Cannot tell: ${messageOf(error)}`);
  }
}
