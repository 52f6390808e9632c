import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import * as fc from "fast-check";
import { MAX_CLIENT_HELLO_BYTES, readClientHello } from "../../src/net/client_hello.ts";
import { clientHello, realClientHello } from "../../testkit/net/client_hello.ts";

/** The ClientHello, or how many bytes in all the parser wants before it goes on. */
function read(bytes) {
  const parser = readClientHello(bytes.subarray(0, 5));
  for (let at = 5, step = parser.next();; step = parser.next(bytes.subarray(at, at += step.value))) {
    if (step.done) return step.value;
    if (at + step.value > bytes.length) return at + step.value;
  }
}

Deno.test("a real client's name and protocols are read, and no byte after its ClientHello", async () => {
  const bytes = await realClientHello({ servername: "mac.relay.example", ALPNProtocols: ["h2", "http/1.1"] });
  const expected = { serverName: "mac.relay.example", protocols: ["h2", "http/1.1"], bytes };
  assert.deepEqual(read(Buffer.concat([bytes, Buffer.from("early data")])), expected);
});

Deno.test("the name is found however the message is cut into records", () => {
  const sizes = fc.record({ keyBytes: fc.nat(2000), recordBytes: fc.integer({ min: 1, max: 3000 }) });
  const property = fc.property(sizes, (options) => {
    const bytes = clientHello("Mac.Relay.Example", options);
    assert.deepEqual(read(bytes), { serverName: "mac.relay.example", protocols: [], bytes });
  });
  fc.assert(property, { seed: 1, examples: [[{ keyBytes: 1216, recordBytes: 1 }]] });
  assert.equal(read(clientHello(undefined)).serverName, "");
});

Deno.test("one that is too large is refused by its header, before the rest is waited for", () => {
  assert.throws(() => read(clientHello("a", { keyBytes: 17_000 }).subarray(0, 5)), /too large/);
  const inSmallRecords = clientHello("a", { keyBytes: 17_000, recordBytes: 100 });
  assert.throws(() => read(inSmallRecords.subarray(0, 105)), /Not a ClientHello/);
  assert.throws(() => read(clientHello("a", { keyBytes: 4000, recordBytes: 1 })), /too large/);
});

Deno.test("no damage makes the parser wait for more than the limit, or read past the message", () => {
  const whole = clientHello("mac.relay.example", { protocols: ["h2"], keyBytes: 8, recordBytes: 60 });
  const damage = fc.array(fc.tuple(fc.nat(whole.length - 1), fc.nat(255)), { minLength: 1, maxLength: 4 });
  const property = fc.property(damage, (changes) => {
    const bytes = Buffer.from(whole);
    for (const [at, value] of changes) bytes[at] = value;
    let result;
    try {
      result = read(bytes);
    } catch (error) {
      return assert.match(error.message, /TLS handshake|ClientHello/);
    }
    assert((result.bytes?.length ?? result) <= MAX_CLIENT_HELLO_BYTES + 5);
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});
