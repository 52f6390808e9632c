// The CA is a real Pebble. It has no rate limits and only one clock, so those answers are put in on the way to it.
import assert from "node:assert/strict";
import { X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { fingerprintOf } from "../../src/net/certificates/fingerprint.ts";
import { ManagedCertificate } from "../../src/net/certificates/managed_certificate.ts";
import { DAY, HOUR, MINUTE } from "../../src/runtime/clock.ts";
import { createLog } from "../../src/runtime/log.ts";
import { newTlsIdentity } from "../../testkit/net/certificate.ts";
import { pebbleTest, startPebble } from "../../testkit/system/pebble.ts";

const NAME = "mac.relay.localhost";

/** Its timers never run: a test moves `lab.aheadMs`, and calls `check`. */
async function startLab() {
  await using parts = new AsyncDisposableStack();
  const lab = { records: new Map(), served: [], logged: [], requests: [], aheadMs: 0, isOwnClockWrong: false };
  const port80 = parts.use(
    Deno.serve(
      { hostname: "127.0.0.1", port: 0, onListen() {} },
      ({ url }) =>
        new Response(lab.isHijacked ? "Welcome to nginx" : `${url.split("/").at(-1)}.${lab.managed.accountThumbprint}`),
    ),
  );
  const pebble = lab.pebble = parts.use(await startPebble({ httpPort: port80.addr.port }));
  const client = parts.use(Deno.createHttpClient({ caCerts: [readFileSync(pebble.caFile, "utf8")] }));
  const clock = { now: () => Date.now() + lab.aheadMs, after: () => () => {} };
  const realFetch = fetch;
  parts.defer(() => void (globalThis.fetch = realFetch));
  globalThis.fetch = async (url, init) => {
    lab.requests.push(url);
    const { body, status, headers } = await lab.intercept?.(url) ?? await realFetch(url, { ...init, client });
    const date = new Date(lab.isOwnClockWrong ? Date.now() : clock.now()).toUTCString();
    return new Response(body, { status, headers: { date, ...Object.fromEntries([...headers].filter(isNotDate)) } });
  };
  const identity = lab.identity = await newTlsIdentity();

  lab.load = (acmeUrl = pebble.url) =>
    ManagedCertificate.load({
      name: NAME,
      key: identity.key,
      acmeUrl: new URL(acmeUrl),
      update: (id, change) => Promise.resolve(lab.records.set(id, change(lab.records.get(id)))),
      onCertificate: ({ cert }) => lab.served.push(cert),
      clock,
      log: createLog((line) => lab.logged.push(line)),
    });
  lab.restart = async (acmeUrl) => {
    lab.managed?.stop();
    await (lab.managed = await lab.load(acmeUrl)).check();
  };
  lab.after = (ms) => (lab.aheadMs += ms, lab.managed.check());
  const running = parts.move();
  return Object.assign(lab, { [Symbol.asyncDispose]: () => running.disposeAsync() });
}

const isNotDate = ([name]) => name !== "date";

function rateLimited(retryAfter) {
  const problem = { type: "urn:ietf:params:acme:error:rateLimited", detail: "too many certificates" };
  return Response.json(problem, { status: 429, headers: { "retry-after": retryAfter } });
}

pebbleTest(
  "a certificate is for our own key, survives restarts, and is renewed after two thirds or after a sleep",
  async () => {
    await using lab = await startLab();
    await lab.restart();
    const [first] = lab.served;
    assert.equal(fingerprintOf(first), lab.identity.fingerprint);
    assert.equal(new X509Certificate(first).subjectAltName, `DNS:${NAME}`);
    assert.match(lab.logged[0], /accepting its terms at data:/);
    assert.deepEqual([lab.managed.isValid, lab.managed.problem], [true, undefined]);

    lab.requests.length = 0;
    await lab.restart();
    await lab.after(59 * DAY);
    assert.deepEqual([lab.requests, lab.served], [[], [first, first]]);
    await lab.restart("https://127.0.0.1:1/mistyped");
    await lab.restart();
    assert.equal(lab.served.at(-1), first, "a wrong --acme-url costs no certificate");

    await lab.after(2 * DAY);
    await lab.after(MINUTE);
    assert.equal(lab.pebble.orders(), 2, "one that is due at once is not ordered again at once");
    lab.aheadMs += 100 * DAY;
    assert(!lab.managed.isValid);
    await lab.managed.check();
    assert.deepEqual([lab.pebble.orders(), new Set(lab.served).size], [3, 3]);
    assert.equal(fingerprintOf(lab.served.at(-1)), lab.identity.fingerprint);
  },
);

pebbleTest(
  "a crash loop with a failing check makes five orders in an hour, and a person can ask for one more",
  async () => {
    await using lab = await startLab();
    lab.isHijacked = true;
    for (let minutes = 0; minutes < 60; minutes++, lab.aheadMs += MINUTE) await lab.restart();
    assert.equal(lab.pebble.orders(), 5);
    assert.match(lab.managed.problem.summary, /wrong answer from port 80/);
    lab.isHijacked = false;
    await lab.managed.skipWait();
    await lab.managed.check();
    assert(lab.managed.isValid);
  },
);

pebbleTest("an order that a crash has cut short is taken up, and two nodes place one order between them", async () => {
  await using lab = await startLab();
  lab.intercept = (url) => void (url.includes("/certZ/") && lab.managed.stop());
  await lab.restart();
  assert.deepEqual(lab.served, []);
  lab.intercept = undefined;
  await lab.restart();
  assert.deepEqual([lab.managed.isValid, lab.pebble.orders()], [true, 1]);

  const other = await lab.load();
  await Promise.all([lab.after(61 * DAY), other.check()]);
  await other.check();
  assert.equal(lab.pebble.orders(), 2);
  assert.equal(other.expiresAt, lab.managed.expiresAt);
});

pebbleTest("Retry-After is obeyed in seconds and as a date, over restarts and a person's impatience", async () => {
  await using lab = await startLab();
  const forms = [() => String(5 * 3600), () => new Date(Date.now() + lab.aheadMs + 5 * HOUR).toUTCString()];
  lab.intercept = (url) => url.endsWith("/order-plz") && forms.length > 0 ? rateLimited(forms.shift()()) : undefined;
  await lab.restart();
  for (const left of [1, 0]) {
    assert.equal(forms.length, left);
    assert.match(lab.managed.problem.summary, /rate limit/);
    assert.match(lab.managed.problem.detail, /too many certificates; the next try is at/);
    lab.requests.length = 0;
    await lab.managed.skipWait();
    await lab.restart();
    await lab.after(5 * HOUR - MINUTE);
    assert.deepEqual(lab.requests, []);
    await lab.after(2 * MINUTE);
  }
  assert(lab.managed.isValid);
});

pebbleTest(
  "a clock that is far ahead is named and orders nothing, and no network does not lengthen the wait",
  async () => {
    await using lab = await startLab();
    lab.intercept = () => Promise.reject(new Error("Network is unreachable"));
    await lab.restart();
    for (let tries = 0; tries < 10; tries++) await lab.after(MINUTE);
    assert.match(lab.managed.problem.summary, /cannot be reached/);
    assert.deepEqual([lab.requests.length, lab.logged.length], [11, 1]);
    lab.intercept = undefined;
    await lab.after(MINUTE);
    assert(lab.managed.isValid);

    lab.isOwnClockWrong = true;
    await lab.after(365 * DAY);
    assert.match(lab.managed.problem.summary, /clock seems to be wrong/);
    await lab.after(-365 * DAY);
    assert.deepEqual([lab.managed.problem, lab.pebble.orders()], [undefined, 1]);
    lab.isOwnClockWrong = false;
    await lab.after(61 * DAY);
    assert.equal(lab.pebble.orders(), 2, "the wait that the wrong clock has set does not hold up the renewal");
  },
);

pebbleTest("a challenge that stays pending while it is checked, as Let's Encrypt's do, is asked for once", async () => {
  await using lab = await startLab();
  let polls = 0;
  // The request for the check never reaches Pebble, so the challenge stays as it is.
  lab.intercept = (url) => {
    if (url.includes("/authZ/") && ++polls > 3) lab.managed.stop();
    if (url.includes("/chalZ/")) return Response.json({ status: "pending" });
  };
  await lab.restart();
  assert.equal(lab.requests.filter((url) => url.includes("/chalZ/")).length, 1);
});

pebbleTest(
  "an attempt that was cut short before its order is named, and a node that is overtaken orders nothing",
  async () => {
    await using lab = await startLab();
    lab.intercept = (url) => void (url.endsWith("/sign-me-up") && lab.managed.stop());
    await lab.restart();
    lab.intercept = undefined;
    await lab.restart();
    assert.match(`${lab.managed.problem.summary} ${lab.managed.problem.detail}`, /cut short.*the next try is at/);
    assert(!lab.managed.problem.isPending);

    lab.intercept = async (url) => {
      if (!url.endsWith("/sign-me-up")) return;
      lab.intercept = undefined;
      const other = await lab.load();
      await other.skipWait();
      await other.check();
    };
    await lab.after(MINUTE);
    assert.deepEqual([lab.managed.isValid, lab.managed.problem, lab.pebble.orders()], [true, undefined, 1]);
  },
);
