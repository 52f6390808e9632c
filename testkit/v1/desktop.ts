// A test desktop for protocol v1. It attaches to a relay as a connector would, and then does only what a test tells it
// to.
import { Peer } from "./peer.ts";

export function hello(deviceId, fields) {
  const about = { deviceName: `Name of ${deviceId}`, platform: "linux", harness: { version: "9.9" } };
  return { t: "hello", v: 1, deviceId, ...about, capabilities: ["ops", "events", "approvals"], ...fields };
}

export class ScriptedDesktop extends Peer {
  static dialWith(url, token) {
    return this.dial(`${url}/api/v1/attach?token=${token}`);
  }

  async greet(deviceId, fields) {
    this.send(hello(deviceId, fields));
    this.welcome = await this.next("welcome");
    await this.sync();
    return this;
  }

  /** From now on, answers each call with its own args. */
  echo() {
    this.onFrame = ({ t, id, op, args }) => t === "req" && this.send({ t: "res", id, ok: true, value: { op, args } });
    return this;
  }

  emit(topic, payload) {
    this.send({ t: "evt", topic, payload });
  }

  ask(askId, more) {
    this.emit("approval.ask", { askId, sessionId: "s1", toolName: "bash", deadline: 1, ...more });
    return this.sync();
  }

  /** Accepts the next stream, and returns a function that sends one of its frames. */
  async openStream() {
    const { id } = await this.next("req", ({ op }) => op === "session.follow");
    const send = Object.assign((phase, more) => this.send({ t: "stream", id, phase, ...more }), { id });
    send("open");
    return send;
  }
}
