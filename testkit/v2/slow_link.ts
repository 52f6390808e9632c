// A test phone on a slow link that runs by a lab's clock, and rows to fill that link with.
import { randomBytes } from "node:crypto";
import { user } from "../dsh/log_events.ts";
import { eventually } from "../inbox.ts";

export const noise = (length) => randomBytes(length).toString("base64").slice(0, length);
export const deltas = (socket) => socket.got("s2c.session.event").filter(({ kind }) => kind.endsWith(".delta"));
export const textOf = (socket) => deltas(socket).map(({ data }) => data.text).join("");

/**
 * A connection on a link that the test runs by the lab's clock. The bridge learns what a phone has read from its
 * pongs, so `carry` sends each one after the time that the bytes before it take.
 */
export async function connectOn(
  lab,
  phone,
  { bytesPerSecond = 50_000, roundTripMs = 150, loginMs = roundTripMs, ...proof } = {},
) {
  const socket = await phone.dial({ autoPong: false });
  const pings = [];
  let bytes = 0;
  socket.ws.on("message", ({ length }) => bytes += length).on("ping", (data) => {
    pings.push({ data, bytes: bytes + data.length });
    bytes = 0;
    socket.mostPings = Math.max(socket.mostPings ?? 0, pings.length);
  });
  lab.clock.tick(loginMs);
  socket.send("c2s.auth.prove", phone.proof(socket.challenge, proof));
  socket.welcome = await socket.next("s2c.welcome");
  /** Lets the link run until `work` is done. */
  socket.carry = async (work) => {
    let isDone = false;
    work.finally(() => isDone = true).catch(() => {});
    await eventually(() => {
      if (isDone) return true;
      if (pings.length === 0) return false;
      const batch = pings.splice(0);
      lab.clock.tick(
        roundTripMs + batch.reduce((sum, { bytes }) => sum + bytes, 0) * 1000 / bytesPerSecond,
      );
      socket.ws.pong(batch.at(-1).data);
    });
    return await work;
  };
  /** Resolves once the bridge knows that all has been read. */
  socket.settle = () =>
    socket.carry(socket.sync().then(() => eventually(() => pings.length === 0)).then(() => socket.sync()));
  return socket;
}

export function longSession(dsh, rows = 100, rowLength = 5 * 1024) {
  dsh.log("s1", ...Array.from({ length: rows }, () => user(noise(rowLength))));
}
