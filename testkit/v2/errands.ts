// A program that plays a phone on another host of `../net/namespaces.ts`, where it looks names up in that network's DNS.
// It takes the name of an errand and its options in JSON, and prints the result in JSON.
import assert from "node:assert/strict";
import { lookup } from "node:dns";
import { once } from "node:events";
import { connect } from "node:net";
import { call, Phone, pinOf } from "./phone.ts";
import { screenOf } from "./screen.ts";

function pair(phone, code, connection) {
  const body = { v: 2, code, publicKey: phone.publicKey.toString("base64url"), deviceName: "Away", appVersion: "1.0" };
  return call(`${phone.address()}/phone/pair`, { body, lookup, ...connection });
}

async function pairByLink(link) {
  const { h: url, c: code, f: pin } = Object.fromEntries(new URL(link).searchParams);
  const phone = new Phone(() => url);
  assert.partialDeepStrictEqual(await pair(phone, code), { status: 201, pin });
  return phone;
}

const ERRANDS = {
  /** How a TCP connection to each of `targets` ends. */
  knock: ({ targets }) =>
    Promise.all(targets.map((target) => {
      const socket = connect(target);
      return once(socket, "connect").then(() => "connected", ({ code }) => code).finally(() => socket.destroy());
    })),

  /** The status for a wrong pairing code from each of this host's addresses in `from`, in turn. */
  async guess({ url, from }) {
    const [phone, statuses] = [new Phone(() => url), []];
    for (const localAddress of from) statuses.push((await pair(phone, "x".repeat(32), { localAddress })).status);
    return statuses;
  },

  /** Pairs by the DeepPilot app's `link`, holds to its pin and logs in. Returns the address that it has reached. */
  async logIn({ link }) {
    await using phone = await pairByLink(link);
    return (await phone.connect({}, { lookup })).stream.remoteAddress;
  },

  /** Pairs by the DeepPilot app's `link` and holds to its pin, sends `text` in a new session, and allows its command. */
  async work({ link, ca, cwd, text }) {
    await using phone = await pairByLink(link);
    const socket = await phone.connect({}, { lookup, ca });
    const { stream } = socket;
    assert.equal(pinOf(stream), new URL(link).searchParams.get("f"));
    const { sessionId } = await socket.ask("c2s.session.create", { cwd });
    await socket.open(sessionId);
    await socket.ask("c2s.session.sendPrompt", { sessionId, text });
    const { requestId } = await socket.next("s2c.pending.approval");
    await socket.ask("c2s.approval.respond", { requestId, decision: "allow" });
    await socket.event(sessionId, "turn.end");
    const reply = screenOf(socket.frames, sessionId).at(-1).text;
    return { server: `${stream.remoteAddress}:${stream.remotePort}`, isTrusted: stream.authorized, reply };
  },
};

const [name, options] = Deno.args;
console.log(JSON.stringify(await ERRANDS[name](JSON.parse(options))));
