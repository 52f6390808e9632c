import assert from "node:assert/strict";
import * as fc from "fast-check";
import { p256 } from "@noble/curves/nist.js";
import { toDer } from "../../src/client/identity.ts";
import { parseInvitation } from "../../src/client/invitation.ts";

Deno.test("a pairing link is found however it was passed on", () => {
  const audience = `deeppilot:${"a-".repeat(11)}`;
  const query = `c=CODE&a=${encodeURIComponent(audience)}`;
  const link = `https://desk.example.org/#pair?${query}`;
  const passedOn = [
    link,
    ` "${link}".\r\n`,
    `Open ${link} soon`,
    link.replace(/.{20}/g, "$& "),
    link.replace("#", "?from=chat#"),
    link.replace(/.{20}/g, "$&%20"),
    link.replace("CODE", "CO%0D%0ADE\u200b"),
    link.replace("#", ""),
    link.replace("#", "%23"),
    link.replace("&", "&amp;"),
    link.replace("#pair?", "＃pair？"),
  ];
  for (const text of [...passedOn, `deeppilot://pair?h=x&${query}&e=1`]) {
    assert.partialDeepStrictEqual(parseInvitation(text), { code: "CODE", audience }, text);
  }
  for (const text of ["", "https://desk.example.org/", link.slice(0, -1)]) {
    assert.equal(parseInvitation(text), undefined);
  }
});

Deno.test("a signature is packed as DER, whatever its leading bytes", () => {
  const half = fc.integer({ min: 1, max: 256 }).chain((bits) => fc.bigInt(1n, (1n << BigInt(bits)) - 1n))
    .filter((n) => n < p256.Point.Fn.ORDER);
  fc.assert(
    fc.property(half, half, (r, s) => {
      const signature = new p256.Signature(r, s);
      assert.deepEqual(toDer(signature.toBytes("compact")), signature.toBytes("der"));
    }),
    { seed: 7, numRuns: 300 },
  );
});
