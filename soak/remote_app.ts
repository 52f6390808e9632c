import { askOf, difference } from "./truth.ts";
import { sleep } from "./waiting.ts";

export const DESKTOP_ID = "home";
const REDIAL_MS = 50;

/** A phone on protocol v1. It lists the asks on each connection, and from then on goes by events alone. */
export class RemoteApp {
  name = "The relay's phone";
  connections = 0;
  #cards = new Map();
  #isListening = false;
  #isStopped = false;

  /** `api` is the test kit's v1 app. */
  constructor(api) {
    this.api = api;
    (async () => {
      while (!this.#isStopped) await this.#listen().catch(() => {}).then(() => sleep(REDIAL_MS));
    })();
  }

  cardsOf(sessionId) {
    return [...this.#cards.values()].filter((card) => card.sessionId === sessionId);
  }

  async differenceFrom({ sessionId, asks }) {
    const [devices, listed] = await Promise.all(
      ["/devices", "/approvals"].map((it) => this.api.get(it).catch(() => {})),
    );
    if (!this.#isListening || !listed) return "it is not connected";
    if (!devices?.online.includes(DESKTOP_ID)) return "the desktop is offline";
    const real = asks.map(({ line }) => line);
    const inList = listed.items.map(({ payload }) => payload).filter((card) => card.sessionId === sessionId);
    return difference("card", this.cardsOf(sessionId).map(askOf), real) ??
      difference("listed ask", inList.map(askOf), real);
  }

  async #listen() {
    await using socket = await this.api.connect();
    this.connections++;
    // The relay refuses until the desktop has attached for the first time.
    if ((await socket.subscribe("asks", DESKTOP_ID, ["approval.ask", "question.ask"]))?.t !== "ack") return;
    const { items } = await this.api.get("/approvals");
    this.#cards = new Map(items.map(({ askId, payload }) => [askId, payload]));
    socket.onFrame = ({ t, topic, payload }) => {
      if (t !== "evt") return;
      if (topic === "approval.settled") this.#cards.delete(payload.askId);
      else if (topic.endsWith(".ask")) this.#cards.set(payload.askId, payload);
    };
    socket.frames.forEach(socket.onFrame);
    this.#isListening = true;
    await socket.closed;
    this.#isListening = false;
  }

  [Symbol.asyncDispose]() {
    this.#isStopped = true;
    return this.api[Symbol.asyncDispose]();
  }
}
