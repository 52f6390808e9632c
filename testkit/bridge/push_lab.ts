// An in-process bridge (see lab.ts) whose push notifications go to a local stand-in for Apple or for the push relay.
import { importPKCS8 } from "jose";
import { randomBytes } from "node:crypto";
import { setImmediate } from "node:timers/promises";
import { pairedDeviceIn } from "../../src/protocol/pairing_notice.ts";
import { Apns } from "../../src/push/apns.ts";
import { PushRelay } from "../../src/push/push_relay.ts";
import { fakeClock } from "../clock.ts";
import { reply, turnEnd, turnStart } from "../dsh/log_events.ts";
import { eventually } from "../inbox.ts";
import { APPLE, startApple } from "../push/apns.ts";
import { startPushRelay } from "../push/push_relay.ts";
import { NO_PROVIDER } from "./cli.ts";
import { startLab } from "./lab.ts";

export const newToken = () => randomBytes(32).toString("hex");

/**
 * The stand-in is `lab.apple`, or with `viaRelay` set, `lab.relay`. The notices of pairings reach it only with
 * `withPairings`, since most tests pair phones only to set the scene.
 */
export async function startPushLab({ viaRelay, withPairings, ...options } = {}) {
  await using parts = new AsyncDisposableStack();
  const clock = fakeClock();
  const server = parts.use(await (viaRelay ? startPushRelay(clock.now) : startApple(clock.now)));
  const address = { url: new URL(server.url), caCerts: [server.cert] };
  let sending = 0;

  async function provider(given) {
    const real = viaRelay
      ? await PushRelay.load({ ...given, ...address })
      : new Apns({ ...APPLE, ...address, key: await importPKCS8(server.p8, "ES256"), clock });
    const send = real.send.bind(real);
    real.send = (token, message) => {
      if (!withPairings && message.alert && pairedDeviceIn(message.alert)) return Promise.resolve({ action: "sent" });
      sending++;
      return send(token, message).finally(() => sending--);
    };
    return real;
  }

  const lab = await startLab({ clock, provider, ...options });
  const stopLab = lab[Symbol.asyncDispose];
  parts.defer(stopLab);
  const running = parts.move();
  return Object.assign(lab, {
    [viaRelay ? "relay" : "apple"]: server,
    address,
    /** A phone that has registered `token`, and is still connected as `socket`. */
    async onlinePhone({ scopes, socketOptions, ...fields } = {}) {
      const phone = await lab.pairPhone(scopes);
      phone.socket = await phone.connect({}, socketOptions);
      phone.token = fields.deviceToken ?? newToken();
      await phone.socket.ask("c2s.push.register", { deviceToken: phone.token, environment: "production", ...fields });
      return phone;
    },
    async offlinePhone(fields) {
      const phone = await lab.onlinePhone(fields);
      await phone.socket.drop();
      await lab.offline(phone);
      return phone;
    },
    /** Plays a whole turn in the fake DSH, which makes a `turn.completed` notice. */
    finish: (sessionId, text = "Done") => lab.dsh.log(sessionId, turnStart(), reply(text), turnEnd()),
    /** Lets `ms` pass, and resolves to the number of calls so far once no more are under way. */
    async callsAfter(ms = 0) {
      const idle = () => eventually(() => setImmediate().then(() => sending === 0));
      await idle();
      clock.tick(ms);
      await idle();
      return server.calls.length;
    },
    pushStatus: async () => (await lab.admin.status()).push,
    pushOf: async ({ id }) => (await lab.admin.devices()).find(({ deviceId }) => deviceId === id).push,
    [Symbol.asyncDispose]: () => running.disposeAsync(),
  });
}

/** The `push` option of a lab whose Web Push goes to that stand-in, and whose push relay cannot be reached. */
export function webPushTo({ url, cert }, { preview = true } = {}) {
  const provider = (store) => PushRelay.load({ store, url: new URL(NO_PROVIDER) });
  return { preview, web: { testUrl: new URL(url), caCerts: [cert] }, provider };
}
