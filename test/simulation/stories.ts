// What a run is made of. Steps that are drawn one by one seldom line up into a race, so most come in stories: the outline
// of a mishap, whose details and interruptions are drawn.
import * as fc from "fast-check";
import { DAY, MINUTE, SECOND } from "../../src/runtime/clock.ts";
import { SESSIONS } from "./desktop.ts";
import { SCOPES } from "./scopes.ts";
import { oneOf, parseEvent, scopes } from "./steps.ts";

const WORK = "say commitReply abandonReply call finishCall ask answerOnDesktop endTurn commandOnDesktop";
const SEND = "send command changeGoal";
const OUTAGE = "restart crash loseDsh killDsh";

const one = (names, fixed) => parseEvent(names.split(" "), fixed);
const some = (names, fixed) => fc.array(one(names, fixed), { minLength: 1, maxLength: 4 });
const maybe = (part) => fc.oneof(fc.constant([]), part);
const inTurn = (...parts) => fc.tuple(...parts).map((steps) => steps.flat());
const anything = fc.array(parseEvent(), { maxLength: 2 });
const comeBack = inTurn(one("findDsh"), one("reconnect"));

/** Each gets the phone and the session that it is about. */
const STORIES = {
  "a phone is away": (it) =>
    inTurn(
      one("show", it),
      some(WORK, it),
      one("cut", it),
      some(WORK, it),
      anything,
      one("connect", it),
      one(WORK, it),
    ),
  "frames are lost in flight": (it) =>
    inTurn(
      one("stall", it),
      some(`${WORK} show trickle`, it),
      one("cut", it),
      one("connect", it),
      maybe(inTurn(one(WORK, it), one("connect", it))),
      maybe(one("straggle")),
      one("flow", it),
    ),
  "the ring overflows": (it) =>
    inTurn(
      one("show", { ...it, app: 1, session: SESSIONS[1] }),
      one("cut", it),
      some(WORK, it),
      one("flood", { session: SESSIONS[1] }),
      one("connect", it),
    ),
  "a link is full": (it) =>
    inTurn(
      one("show", it),
      one("stall", { ...it, stalled: ["down"] }),
      one("say", { ...it, padding: 70_000 }),
      some("say show loadOlder", it),
      one("wait", { ms: 300 }),
      some(WORK, it),
      maybe(inTurn(one("trickle", it), one("connect", it))),
      one("flow", it),
    ),
  "a tail is slow": (it) =>
    inTurn(one("fail", { kind: "page" }), one("show", it), some(`${WORK} show`, it), anything, one("release")),
  "a page is slow": (it) =>
    inTurn(
      one("call", { ...it, count: 5 }),
      one("show", it),
      one("loadOlder", { ...it, fault: "reply held" }),
      some("finishCall endTurn", it),
      one("release"),
    ),
  "work goes unseen": (it) =>
    inTurn(
      one("show", it),
      some(WORK, it),
      maybe(one("show stall", it)),
      one(OUTAGE),
      some(`${WORK} wait`, it),
      comeBack,
      maybe(one("connect", it)),
      some("finishCall endTurn say", it),
    ),
  "a seq is used again": (it) =>
    inTurn(
      one("call", it),
      one("show", it),
      one("killDsh", { unsaved: 1 }),
      one("cut", it),
      one("findDsh"),
      one("connect", { ...it, stalled: ["down"] }),
      one("trickle", { ...it, count: 5 }),
      one("connect", it),
    ),
  "a card outlives DSH": (it) =>
    inTurn(
      one("ask", it),
      one("loseDsh"),
      one("answer answerOnDesktop", it),
      one("wait", { ms: 6 * SECOND }),
      comeBack,
    ),
  "an ask is contested": (it) =>
    inTurn(one("ask", it), maybe(one("fail", { kind: "answer" })), one("answer", it), anything, one("release")),
  "a send is in doubt": (it) =>
    inTurn(
      maybe(one("fail", { kind: "journal" })),
      one(SEND, { app: it.app, session: it.session }),
      maybe(one("release retry", it)),
      maybe(inTurn(one(`${OUTAGE} cut`, it), comeBack)),
      some("retry query release", it),
    ),
  "DSH's answers are lost": (it) =>
    inTurn(
      comeBack,
      ...SEND.split(" ").map((name) => one(name, { ...it, fault: "reply lost", isFresh: true })),
      maybe(inTurn(one(OUTAGE), comeBack)),
      some("retry query", { app: it.app }),
    ),
  "a send is forgotten": (it) =>
    inTurn(
      one(SEND, it),
      one("sleep", { ms: 8 * DAY }),
      one(SEND, it),
      maybe(inTurn(one("restart crash"), comeBack)),
      one("setClock", { error: -8 * DAY }),
      one("retry query", { ...it, pick: 1 }),
      one("setClock", { error: 0 }),
    ),
  "a backup is restored": (it) =>
    inTurn(
      one("backUp"),
      one(SEND, it),
      anything,
      one("restore"),
      maybe(inTurn(one("setClock"), one("restart"), maybe(one("setClock wait")))),
      comeBack,
      some("retry query", it),
      one("setClock", { error: 0 }),
    ),
  "a send is overtaken": (it) =>
    inTurn(one("stall", it), one(SEND, it), one("connect", it), some("query retry straggle", it), one("flow", it)),
  "a command interrupts a reply": (it) =>
    inTurn(
      one("say", it),
      maybe(one("show", it)),
      some("command commandOnDesktop say", it),
      one("show", it),
      fc.oneof(one("cut stall say", it), one("show", { ...it, session: null })),
      some("commitReply endTurn loadOlder", it),
      maybe(one("connect", it)),
      one("show", it),
    ),
  "a goal is worked on": (it) => {
    const round = inTurn(maybe(one("say call", it)), one("endTurn", { ...it, how: "completed" }));
    return inTurn(
      one("show", { ...it, session: null }),
      one("advanceGoal changeGoal", it),
      round,
      maybe(inTurn(one(OUTAGE), maybe(round), maybe(one("advanceGoal", it)), comeBack)),
      round,
      one("advanceGoal", it),
      one("changeGoal", { ...it, action: "edit", isFresh: true }),
      round,
      one("wait"),
      maybe(inTurn(one(OUTAGE), comeBack)),
      one("show", it),
    );
  },
  "scopes change": (it) =>
    inTurn(
      some(WORK, it),
      one("setScopes revoke", it),
      some(WORK, it),
      one("connect", it),
      some(`${WORK} overreach`, it),
      maybe(inTurn(one("setScopes", { ...it, scopes: SCOPES }), one("connect", it))),
    ),
  "connections are paused": (it) =>
    inTurn(one("pause", { isPaused: true }), one("connect", it), anything, one("pause", { isPaused: false }), comeBack),
  "a stranger comes": (it) => inTurn(one("intrude", it), one("intrude", it)),
  "anything happens": () => fc.array(parseEvent(), { minLength: 4, maxLength: 12 }),
};

const Story = fc.oneof(
  ...Object.values(STORIES).map((story) =>
    fc.oneof(...[0, 0, 2].flatMap((app) => SESSIONS.map((session) => story({ app, session, fault: null, pick: 0 }))))
  ),
);

const phoneWith = (scopes) =>
  fc.record({
    scopes,
    session: oneOf(...SESSIONS),
    tailCount: oneOf(4, 4, 60),
    isIncremental: fc.boolean(),
    declaresInterest: fc.boolean(),
    deflates: fc.boolean(),
    /** How far its clock is ahead. With null it takes the computer's time, as the web app does. */
    skewMs: oneOf(0, -MINUTE, 4 * MINUTE, null, null),
  }, { noNullPrototype: true });

export const Run = fc.noBias(fc.record({
  steps: fc.array(Story, { minLength: 1, maxLength: 20, size: "max" }).map((stories) => stories.flat()),
  logsChunks: fc.boolean(),
  phones: fc.tuple(phoneWith(fc.constant(SCOPES)), phoneWith(scopes), phoneWith(scopes)),
}, { noNullPrototype: true }));
