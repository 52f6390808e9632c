import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { sendId } from "../testkit/v2/phone.ts";

/** Commands append their prompt's mark to this file in DSH's project. */
export const RAN_FILE = "ran";
/** DSH writes its log behind its answers, so a kill can take from it what it accepted this recently. */
const UNWRITTEN_MS = 2000;

const marksIn = (text) => text.match(/mark-\d+/)?.slice(0, 1) ?? [];
const countsOf = (marks) => new Map([...Map.groupBy(marks, String)].map(([mark, { length }]) => [mark, length]));

/** Every prompt and answer that a person gave, with what they were told, to be held against what really ran. */
export class Ledger {
  #prompts = new Map();
  /** By mark: the most times that one request to the model held that prompt. */
  #heard = new Map();
  #dshKills = [];
  #file;
  #violation;

  constructor({ model, dsh }, violation) {
    this.#file = join(dsh.project, RAN_FILE);
    this.#violation = violation;
    model.onRequest = (messages) => {
      const prompts = messages.filter(({ role, text }) => role === "user" && text.startsWith("mark-"));
      for (const [mark, count] of countsOf(prompts.flatMap(({ text }) => marksIn(text)))) {
        this.#heard.set(mark, Math.max(count, this.#heard.get(mark) ?? 0));
      }
    };
  }

  /** `scriptOf(mark)` is the model's script. */
  newPrompt(sessionId, scriptOf) {
    const mark = `mark-${this.#prompts.size}`;
    const request = { sessionId, clientSendId: sendId(), text: `${mark}\n${scriptOf(mark)}` };
    this.#prompts.set(mark, { mark, request, decisions: new Set() });
    return this.#prompts.get(mark);
  }

  /** The prompt whose script raised this ask. */
  promptOf({ line }) {
    return this.#prompts.get(marksIn(line)[0]);
  }

  /** Only `notFound` and `unknown` may turn into something else. */
  noteReceipt(prompt, status) {
    const { mark, status: before } = prompt;
    const isForgotten = status === "expired" || (status === "notFound" && before && before !== status);
    if (isForgotten || (["accepted", "rejected"].includes(before) && status !== before)) {
      this.#violation(`The receipt of ${mark} went from ${before} to ${status}`);
    }
    if (status !== before) Object.assign(prompt, { status, toldAt: performance.now() });
  }

  /** Call it before the decision leaves. */
  noteDecision(prompt, decision) {
    if (!prompt.decisions.has("allow") && this.#runs().has(prompt.mark)) {
      this.#violation(`The command of ${prompt.mark} ran before anyone allowed it`);
    }
    prompt.decisions.add(decision);
  }

  noteConfirmed(prompt, decision) {
    if (prompt.confirmed) this.#violation(`Two answers to ${prompt.mark} were confirmed`);
    Object.assign(prompt, { confirmed: decision, confirmedAt: performance.now() });
  }

  /** Call it once the process is gone, and the answers that it gave have arrived. */
  noteDshKill() {
    this.#dshKills.push(performance.now());
  }

  /** A prompt that DSH accepted for this session, and that is not in its log yet. */
  awaited({ sessionId, prompts }) {
    return this.#prompts.values().find(({ request, status, toldAt }) =>
      request.sessionId === sessionId && status === "accepted" && !prompts.includes(request.text) &&
      !this.wasKilledAround(toldAt)
    );
  }

  /** `truths` are those of all sessions, at rest. Returns how many prompts had each outcome. */
  audit(truths) {
    const [logged, runs] = [countsOf(truths.flatMap(({ prompts }) => prompts.flatMap(marksIn))), this.#runs()];
    const outcomes = [];
    for (const { mark, request, status, toldAt, decisions, confirmed, confirmedAt } of this.#prompts.values()) {
      const [inLog, heard, ran] = [logged, this.#heard, runs].map((counts) => counts.get(mark) ?? 0);
      const times = Math.max(inLog, heard, ran);
      const fail = (what) => this.#violation(`${mark} ${what} (log ${inLog}, model ${heard}, command ${ran})`);
      if (times > 1) fail("ran more than once");
      if (times > 0 && ["rejected", "notFound", "forbidden"].includes(status)) fail(`was ${status}, and ran`);
      if (inLog === 0 && status === "accepted" && !this.wasKilledAround(toldAt)) fail("was accepted, and is lost");
      if (ran > 0 && request.text.includes("!approve") && !decisions.has("allow")) fail("ran without an approval");
      if (ran > 0 && confirmed === "deny") fail("was denied, and ran");
      if (ran === 0 && confirmed === "allow" && !this.wasKilledAround(confirmedAt)) fail("was allowed, and never ran");
      if (status === "accepted" && inLog === 0) outcomes.push("accepted and lost by DSH");
      else outcomes.push(status === "unknown" ? `unknown and ${times > 0 ? "ran" : "never ran"}` : status);
    }
    return countsOf(outcomes);
  }

  wasKilledAround(time) {
    return this.#dshKills.some((killedAt) => Math.abs(killedAt - time) < UNWRITTEN_MS);
  }

  #runs() {
    return countsOf(existsSync(this.#file) ? readFileSync(this.#file, "utf8").split("\n") : []);
  }
}
