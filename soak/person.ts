import { RAN_FILE } from "./ledger.ts";
import { until } from "./waiting.ts";

/** Keeps a log short enough to be read whole after every turn. */
const TURNS_PER_SESSION = 12;

export const SCRIPTS = {
  reply: () => "!think Hm.\n!stream 30 300",
  command: (mark) => `!stream 10 300\n!bash echo ${mark} >> ${RAN_FILE}\n!stream 10 300`,
  approval: (mark) => `!stream 10 300\n!approve echo ${mark} >> ${RAN_FILE}\n!stream 10 300`,
  question: (mark) => `!say One thing.\n!ask [{"id":"q","question":"${mark}?"}]\n!stream 10 300`,
};
/** A reply ends only with a call. The calls differ, since DSH interrupts a model that repeats one. */
export function bigReplies(count, bytes) {
  const todos = (at) => JSON.stringify([{ content: `Step ${at}`, status: "in_progress" }]);
  return Array.from({ length: count }, (_, at) => `!big ${bytes}\n!todos ${todos(at)}\n`).join("");
}

const ANSWERS = [{ id: "q", selected: [], custom: "Yes" }];

/** Someone who works in one session after another, from all the screens of a world. */
export class Person {
  sessionId;
  /** Called just before a phone sends a prompt or an answer, which is the time for a fault. */
  onSend = (_app) => {};
  #world;
  #turns = 0;

  static async arrive(world) {
    const person = new Person();
    person.#world = world;
    person.sessionId = await world.newSession();
    await world.agree(person.sessionId);
    return person;
  }

  /** A prompt, and whatever it takes to end its turn. */
  async turn(script) {
    await this.conclude(await this.send(script));
  }

  /** The rest of a turn whose prompt has been sent. */
  async conclude(prompt) {
    await this.finish();
    await this.repeat(prompt);
    if (++this.#turns % TURNS_PER_SESSION > 0) return;
    for (const app of this.#world.apps) app.close(this.sessionId);
    this.sessionId = await this.#world.newSession();
  }

  /** Goes on until it has a receipt. In doubt it asks for one, or sends again with the same id. */
  async send(script, from) {
    const { random, ledger, phones, patienceMs } = this.#world;
    const prompt = ledger.newPrompt(this.sessionId, script ?? random.pick(Object.values(SCRIPTS)));
    const app = prompt.app = from ?? random.pick([phones.owner, phones.android]);
    await until(() => !app.isCurrent && `${app.name} has not got back`, patienceMs);
    this.onSend(app);
    let type = "c2s.session.sendPrompt";
    await until(async () => {
      const status = await this.#receipt(prompt, type);
      type = status || random.share() < 0.5 ? "c2s.session.sendPrompt" : "c2s.session.delivery";
      return (!status || status === "notFound") && `${app.name} has no receipt for ${prompt.mark}`;
    }, patienceMs);
    return prompt;
  }

  /** Sends it again while the session is idle, when nothing but the journal keeps it from running. */
  async repeat(prompt) {
    await this.#receipt(prompt, "c2s.session.sendPrompt");
  }

  /** Answers what the session asks until it is idle. */
  async finish() {
    let ask;
    await until(async () => {
      [ask] = (await this.#world.agree(this.sessionId)).asks;
      if (ask) await this.answer(ask);
      return ask && `${ask.line} cannot be answered`;
    }, 2 * this.#world.patienceMs);
  }

  /** One try, from one screen or from two at once. `ask` is one of DSH's own. */
  async answer(ask, screens) {
    const { random, phones: { owner, android, approver }, remote, desktop } = this.#world;
    const all = [owner, android, approver, desktop, ...remote ? [remote, remote] : []];
    await this.#overstep(ask);
    screens ??= new Set(random.some(1, 2, () => random.pick(all)));
    await Promise.all([...screens].map((screen) => this.#decide(ask, screen, random.pick(["allow", "deny"]))));
  }

  async #decide(ask, screen, decision) {
    const { ledger, remote, desktop } = this.#world;
    const prompt = ledger.promptOf(ask);
    const [card] = screen === desktop ? [ask] : screen.cardsOf(ask.sessionId);
    if (!card) return;
    const allows = decision === "allow" || !!ask.questions;
    const answers = ask.questions && ANSWERS;
    if (!answers) ledger.noteDecision(prompt, decision);
    // DSH may be killed under it.
    if (screen === desktop) return await ask.answer(answers ?? (allows ? "allowed-once" : "rejected")).catch(() => {});
    this.onSend(screen);
    const type = answers ? "c2s.question.respond" : "c2s.approval.respond";
    const reply = screen === remote
      ? await remote.api.decide(card.askId, allows ? "approved" : "denied", answers).catch(() => {})
      : await screen.request(type, { requestId: card.requestId, ...answers ? { answers } : { decision } });
    if (reply?.status === 200 || reply?.type === "s2c.ack") ledger.noteConfirmed(prompt, answers ? "answer" : decision);
  }

  /** The phones with few scopes try what they may not, with real ids. */
  async #overstep({ sessionId }) {
    const { ledger, violation, phones: { owner, viewer, approver } } = this.#world;
    const prompt = Object.assign(ledger.newPrompt(sessionId, SCRIPTS.command), { status: "forbidden" });
    const tries = [
      [viewer, "c2s.approval.respond", { requestId: owner.cardsOf(sessionId)[0]?.requestId, decision: "allow" }],
      [viewer, "c2s.session.sendPrompt", { ...prompt.request, mode: "queue" }],
      [approver, "c2s.session.open", { sessionId }],
    ];
    await Promise.all(tries.map(async ([app, type, payload]) => {
      const reply = await app.request(type, payload);
      if (reply && reply.payload.code !== "E_FORBIDDEN") violation(`${app.name} sent ${type}, and got ${reply.type}`);
    }));
  }

  async #receipt(prompt, type) {
    const { sessionId, clientSendId } = prompt.request;
    const reply = await prompt.app.request(
      type,
      type.endsWith("delivery") ? { sessionId, clientSendId } : prompt.request,
    );
    if (reply?.type !== "s2c.ack") return undefined;
    this.#world.ledger.noteReceipt(prompt, reply.payload.status);
    return reply.payload.status;
  }
}
