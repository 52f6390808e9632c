// `bridge join` and `bridge leave`, which give this computer an address at a relay and take it away again.
import { text } from "node:stream/consumers";
import type { ReachReport } from "../daemon/admin/api.ts";
import { runningAdmin, withAccess } from "../daemon/admin/client.ts";
import { NotRunningError } from "../daemon/admin/socket.ts";
import { parseJoinUrl, reachUrlOf } from "../relay/reach/wire.ts";
import { SECOND } from "../runtime/clock.ts";
import { describe } from "../runtime/problem.ts";
import { oneLine } from "../runtime/text.ts";
import { UsageError } from "../runtime/usage_error.ts";
import { poll } from "./poll.ts";

/** Each step has a shorter deadline of its own, and fails with its cause. */
const WAIT_MS = 100 * SECOND;
const NOT_RUNNING =
  `No bridge is running. When it starts, it gets a certificate from Let's Encrypt, unless \`serve\` has
--acme-url. That accepts the authority's terms: https://letsencrypt.org/repository/`;

interface Flags {
  dataDir: string;
  json?: boolean;
}

/** No message repeats the link, which holds the token. */
export async function join(words: string[], { dataDir, json }: Flags): Promise<void> {
  const link = parseJoinUrl(words.join("") === "-" ? await text(Deno.stdin.readable) : words.join(""));
  if (!link) {
    throw new UsageError("That is not a whole join link. Copy the joinUrl that `bridge relay issue-connector` prints.");
  }
  const say = json ? console.error : console.log;
  const url = reachUrlOf(link).origin;
  await withAccess(dataDir, (admin) => admin.join(link), { createsStore: true });
  say(`Joined ${link.relayUrl}. This computer's address is ${url}`);
  const report = await settledReport(dataDir, say);
  if (json) console.log(JSON.stringify(report?.status ?? { url, ready: false, certificateExpiresAt: null }));
  if (!report) return say(NOT_RUNNING);
  const { status: { ready }, problem, termsUrl, isUsable } = report;
  if (termsUrl) say(`The bridge has accepted the certificate authority's terms: ${oneLine(termsUrl)}`);
  if (problem && !ready) {
    const meanwhile = isUsable ? " The DeepPilot app needs no certificate, and can pair already." : "";
    throw new Error(
      `${describe(problem)} The bridge keeps trying, and \`bridge status\` shows how far it is.${meanwhile}`,
    );
  }
  if (problem) console.error(`warning: ${describe(problem)}`);
  say("It has a trusted certificate. Pair a phone with `bridge pair --qr --web`, or without --web for DeepPilot.");
  say("A DeepPilot app that is already paired learns the address when it next connects.");
}

/** Waits while a step is under way, and names each. Null if no bridge runs. */
async function settledReport(dataDir: string, say: (line: string) => void): Promise<ReachReport | null> {
  const steps = new Set<string>();
  const read = () =>
    runningAdmin(dataDir).reach().catch((error) => error instanceof NotRunningError ? null : Promise.reject(error));
  let report: ReachReport | null = null;
  await poll(WAIT_MS, async () => {
    const problem = (report = await read())?.problem;
    if (!problem?.isPending) return true;
    if (!steps.has(problem.summary)) say(problem.summary);
    steps.add(problem.summary);
  });
  return report;
}

export async function leave({ dataDir, json }: Flags): Promise<void> {
  const relayUrl = await withAccess(dataDir, (admin) => admin.leave());
  if (json) return console.log(JSON.stringify({ left: relayUrl }));
  if (!relayUrl) return console.log("This computer has not joined a relay.");
  console.log(`Left ${relayUrl}. Its link still works until \`bridge relay revoke-connector\` is run on the server.`);
}
