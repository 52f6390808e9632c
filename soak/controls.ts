import { sendId } from "../testkit/v2/phone.ts";
import { until } from "./waiting.ts";

const [COMMAND, GOAL] = ["c2s.session.command", "c2s.session.goal.manage"];
/** Each is a turn. A goal that is resumed is given as many again. */
const ROUNDS = 3;

/** Every command and change to a goal that a person sent, with what they were told, to be held against DSH's log. */
export class Controls {
  #world;
  #sent = [];

  constructor(world) {
    this.#world = world;
  }

  /** DSH has no such preset, so the command changes nothing, but it is logged with its mark. */
  newCommand(sessionId) {
    const mark = `command-${this.#sent.length}`;
    const runsIn = ({ commands }) => commands.filter(({ args }) => args.trim() === mark).map((it) => it.commandId);
    return this.#add({ mark, type: COMMAND, runsIn }, { sessionId, line: `/permission ${mark}` });
  }

  /** A change that suits the session's goal. The log tells it by its objective, or by the revision that it follows. */
  newGoalChange({ sessionId, goal }) {
    const markOf = (action) => `${action} of ${goal.id} at ${goal.revision}`;
    const wanted = goal ? this.#world.random.pick(["edit", "resume", "resume", "clear", "clear"]) : "create";
    const action = goal && this.#sent.some(({ mark }) => mark === markOf(wanted)) ? "edit" : wanted;
    const patch = ["create", "edit"].includes(action) &&
      { objective: `goal-${this.#sent.length}`, maxGoalRounds: (goal?.maxGoalRounds ?? 0) + ROUNDS };
    const isThis = ({ operation, ref, objective }) =>
      operation === action &&
      (patch ? objective === patch.objective : ref.id === goal.id && ref.revision === goal.revision + 1);
    const runsIn = ({ goalChanges }) => goalChanges.filter(isThis).map(({ ref }) => nameOf(ref));
    const expectedGoal = goal ? { id: goal.id, revision: goal.revision } : null;
    const control = { mark: patch ? patch.objective : markOf(action), type: GOAL, runsIn };
    return this.#add(control, { sessionId, action, expectedGoal, ...patch && { patch } });
  }

  /** Goes on until it has a receipt. In doubt it asks for one, or sends again with the same id. */
  async send(control) {
    const { random, patienceMs } = this.#world;
    let asks = false;
    await until(async () => {
      const status = await (asks ? this.#query(control) : this.#request(control));
      asks = !status && random.share() < 0.5;
      return (!status || status === "notFound") && `${control.app.name} has no receipt for ${control.mark}`;
    }, patienceMs);
  }

  /** Sends the last few again. A goal that has been cleared meanwhile would be set anew, but for the journal. */
  async repeatLast(count) {
    for (const control of this.#sent.slice(-count)) await this.#request(control);
  }

  /** `truths` are those of all sessions, at rest. Returns how many had each outcome, as text. */
  audit(truths) {
    const { ledger, violation } = this.#world;
    const outcomes = this.#sent.map(({ mark, type, request, runsIn, status, made, toldAt }) => {
      const runs = runsIn(truths.find(({ sessionId }) => sessionId === request.sessionId));
      const fail = (what) => violation(`${mark} ${what} (the log has ${JSON.stringify(runs)})`);
      if (runs.length > 1) fail("ran more than once");
      if (runs.length > 0 && status === "rejected") fail("was rejected, and ran");
      if (runs.length > 0 && made && made !== runs[0]) fail(`was said to have made ${made}`);
      const isLost = runs.length === 0 && status === "accepted";
      if (isLost && !ledger.wasKilledAround(toldAt)) fail("was accepted, and is lost");
      const doubt = status === "unknown" ? ` and ${runs.length > 0 ? "ran" : "never ran"}` : "";
      return `${type === COMMAND ? "commands" : "goal changes"} ${status}${isLost ? " and lost by DSH" : doubt}`;
    });
    return [...Map.groupBy(outcomes.sort(), String)].map(([outcome, { length }]) => `${length} ${outcome}`).join(", ");
  }

  #add(control, request) {
    const { random, phones: { owner, android } } = this.#world;
    const app = random.pick([owner, android]);
    this.#sent.push({ ...control, app, request: { ...request, clientRequestId: sendId() } });
    return this.#sent.at(-1);
  }

  async #request(control) {
    const reply = await control.app.request(control.type, control.request);
    if (!reply) return undefined;
    // A command's error does not say whether it has run.
    if (reply.type === "s2c.error") return await this.#query(control);
    return this.#note(control, control.type === COMMAND ? { ...reply.payload, status: "accepted" } : reply.payload);
  }

  async #query(control) {
    const { app, type, request: { sessionId, clientRequestId } } = control;
    const reply = type === COMMAND
      ? await app.request("c2s.session.delivery", { sessionId, clientSendId: clientRequestId })
      : await app.request("c2s.session.control.status", { sessionId, clientRequestId });
    return reply?.payload.status && this.#note(control, reply.payload);
  }

  #note(control, { status, commandId, ref }) {
    const { ledger, violation } = this.#world;
    const made = commandId ?? (ref && nameOf(ref));
    if (made && (control.made ??= made) !== made) violation(`${control.mark} made ${control.made}, and then ${made}`);
    ledger.noteReceipt(control, status);
    return status;
  }
}

const nameOf = ({ id, revision }) => `${id} at ${revision}`;
