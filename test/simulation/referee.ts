// The four promises. Frames are judged as they cross a socket, and screens whenever the world has come to rest.
import { isDeepStrictEqual } from "node:util";
import { SESSIONS } from "./desktop.ts";
import { GoalReferee } from "./goal_referee.ts";
import { mayRequest, maySee } from "./scopes.ts";
import { idOf, markOf, SEND_TYPES } from "./sends.ts";

const brief = (value) => JSON.stringify(value)?.replace(/\.{20,}/g, (dots) => `<${dots.length} dots>`);

export class Referee {
  broken = [];
  #desktop;
  #tally;
  #goals;
  /** By id: the mark of each send that a device with the scope has made. */
  #marks = new Map();
  /** The marks of those that were refused for good. */
  #refused = new Set();
  /** The answers that a device with the scope has sent, and the asks whose answer was acknowledged. */
  #answers = [];
  #acknowledged = new Set();

  /** `tally` counts the situations that were met. */
  constructor(desktop, tally) {
    this.#desktop = desktop;
    this.#tally = tally;
    this.#goals = new GoalReferee(desktop, this, tally);
  }

  require(holds, promise, what) {
    if (!holds) this.broken.push(`Promise ${promise}: ${what}`);
  }

  requireSame(actual, expected, promise, what) {
    if (isDeepStrictEqual(actual, expected)) return;
    this.require(false, promise, `${what}\n  is        ${brief(actual)}\n  should be ${brief(expected)}`);
  }

  /** Judges all that crosses a socket from its proof on. `scopes` are those that the computer has given the device. */
  observe(wire, scopes, cursor = -1) {
    const requests = new Map();
    wire.onDeparture = ({ id, type, payload }) => {
      const isAllowed = mayRequest(scopes, type);
      const isSend = Object.values(SEND_TYPES).includes(type.replace("c2s.", ""));
      if (isAllowed && isSend) this.#marks.set(idOf(payload), markOf(payload));
      requests.set(id, { type, payload, isAllowed, hadRun: this.#madeBy(idOf(payload)) !== undefined });
      if (isAllowed && type.endsWith(".respond")) this.#answers.push(answerIn(payload));
    };
    wire.onArrival = (frame) => {
      const { type, id, seq, payload } = frame;
      this.require(maySee(scopes, frame), 4, `a device with ${scopes} got ${type}`);
      if (type === "s2c.welcome") this.requireSame(payload.scopes, scopes, 4, "the scopes of a welcome");
      if (seq !== undefined) {
        this.require(seq > cursor, 2, `${type} has a seq that is not above the cursor`);
        cursor = seq;
      }
      if (/^s2c\.(resync|resume\.done|history\.page)$/.test(type)) this.#tally(type);
      if (type === "s2c.notify") this.#goals.judgeNotice(frame);
      if (payload.incremental) this.#tally("incremental tail");
      if (requests.has(id)) this.#judgeReply(requests.get(id), frame);
    };
  }

  /** What DSH was made to do. */
  judgeHost() {
    const sent = new Set(this.#marks.values());
    // A second call counts even if DSH refuses it, as it does most changes to a goal that come twice.
    for (const [mark, calls] of Map.groupBy(this.#desktop.sends, ({ mark }) => mark)) {
      this.require(calls.length === 1, 1, `${mark} reached DSH more than once`);
      this.require(!calls[0].made || !this.#refused.has(mark), 1, `${mark} ran, and its receipt said rejected`);
      this.require(sent.has(mark), 4, `${mark} reached DSH, and no device with the scope sent it`);
    }
    for (const answer of this.#desktop.answers) {
      const isGiven = this.#answers.some((given) => isDeepStrictEqual(given, answer));
      this.require(isGiven, 3, `DSH got ${brief(answer)}, which no device with the scope sent`);
    }
  }

  /** For an app that has had all that the bridge sent, while DSH is linked. What it knows that it lacks is passed over. */
  judgeScreen({ name, cards, sessions, shown, hasTail, transcript }) {
    const desktop = this.#desktop;
    const asks = [...desktop.waiting.values()];
    if (cards) {
      const view = ({ requestId, sessionId }) => `${requestId} in ${sessionId}`;
      this.requireSame([...cards.values()].map(view).sort(), asks.map(view).sort(), "2 and 3", `the cards of ${name}`);
      if (asks.length > 0) this.#tally("cards compared");
    }
    for (const id of sessions ? SESSIONS : []) {
      const { status, pendingApproval, pendingQuestion, goal } = sessions.get(id);
      const waits = (kind) => asks.some(({ sessionId, isApproval }) => sessionId === id && isApproval === kind);
      const truth = [desktop.isRunning(id), waits(true), waits(false)];
      this.requireSame([status === "running", pendingApproval, pendingQuestion], truth, 2, `${id} in ${name}'s list`);
      if (!desktop.areGoalsReported) continue;
      const view = (goal) => goal ? [goal.id, goal.revision, goal.phase, goal.objective] : "none";
      this.requireSame(view(goal), view(desktop.goalOf(id)), 2, `the goal of ${id} on ${name}`);
      if (goal) this.#tally("goals compared");
    }
    if (!shown || !hasTail) return;
    const { rows, hasMore, draft } = transcript;
    const truth = desktop.rowsOf(shown);
    this.requireSame(rows, hasMore ? truth.slice(-rows.length) : truth, 2, `${shown} on ${name}`);
    this.requireSame(draft?.text ?? "", desktop.draftOf(shown), 2, `the streaming reply of ${shown} on ${name}`);
    this.#tally(draft ? "drafts compared" : "rows compared");
    if (rows.some(({ seq }) => seq > draft?.seq)) this.#tally("command in mid-reply");
  }

  #judgeReply({ type, payload: asked, isAllowed, hadRun }, { type: replyType, payload }) {
    const isForbidden = replyType === "s2c.error" && payload.code === "E_FORBIDDEN";
    this.require(isAllowed !== isForbidden, 4, `${type} was ${isAllowed ? "" : "not "}forbidden`);
    if (!isAllowed) return this.#tally("forbidden");
    if (type.endsWith(".respond")) return this.#judgeAnswer(asked, payload.code);
    const id = idOf(asked);
    if (type === `c2s.${SEND_TYPES.command}`) this.#judgeCommandReply(id, payload, hadRun);
    else if (id) {
      this.require(idOf(payload) === id, 1, `${type} got no receipt but ${brief(payload)}`);
      this.#judgeReceipt(id, payload, hadRun);
      if (asked.clientRequestId && payload.status === "accepted") {
        this.#tally("goal change accepted");
        this.requireSame(payload.ref, this.#madeBy(id), 1, `the ref in the receipt of ${this.#marks.get(id)}`);
      }
    }
  }

  /** It is no receipt: E_INTERNAL leaves open whether the command has run, and E_PROTOCOL can mean an expired id. */
  #judgeCommandReply(id, { code, commandId, replayed }, hadRun) {
    if (code === "E_INTERNAL" || code === "E_PROTOCOL") return this.#tally("command in doubt");
    this.#judgeReceipt(id, { status: code ? "rejected" : "accepted", code }, hadRun);
    if (code) return;
    this.#tally(replayed ? "command replayed" : "command run");
    this.requireSame(commandId, this.#madeBy(id)?.commandId, 1, `the result of ${this.#marks.get(id)}`);
  }

  #judgeReceipt(id, { status, code }, hadRun) {
    const mark = this.#marks.get(id);
    this.#tally(status);
    if (status === "accepted") this.require(this.#madeBy(id), 1, `${mark} is accepted, and never ran`);
    if (status === "rejected" || status === "notFound") this.require(!hadRun, 1, `${mark} ran, and is ${status}`);
    // E_PROTOCOL is for an id from the future, which is checked again on a retry.
    if (status === "rejected" && code !== "E_PROTOCOL") this.#refused.add(mark);
  }

  #judgeAnswer(asked, code) {
    const { requestId } = asked;
    if (code === "E_NOT_FOUND") {
      this.#tally("answer too late");
      return this.require(!this.#desktop.waiting.has(requestId), 3, `${requestId} waits, and was not found`);
    }
    if (code) return;
    this.#tally("answer taken");
    const isTaken = this.#desktop.answers.some((taken) => isDeepStrictEqual(taken, answerIn(asked)));
    this.require(
      isTaken && !this.#acknowledged.has(requestId),
      3,
      `${brief(asked)} got an ack, and DSH did not take it`,
    );
    this.#acknowledged.add(requestId);
  }

  /** Undefined if the send has not run. */
  #madeBy(id) {
    return this.#desktop.sends.find(({ mark }) => mark === this.#marks.get(id))?.made;
  }
}

/** As DSH should get it. */
function answerIn({ requestId, decision, answers }) {
  return [requestId.replace(/^q-/, ""), answers ? { answers } : decision === "allow" ? "allowed-once" : "rejected"];
}
