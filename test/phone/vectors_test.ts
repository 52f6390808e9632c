// The public test vectors of the DeepPilot plugin and Android app (Mars-Sea/dsh-deeppilot, deeppilot-android; MIT).
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { isSignedBy } from "../../src/phone/auth/signature.ts";
import { signedText } from "../../src/protocol/login.ts";
import { documentBlock } from "../../src/sessions/documents.ts";
import { ROOT } from "../../testkit/bridge/cli.ts";
import { startLab } from "../../testkit/bridge/lab.ts";

const FILE = join(ROOT, "../shared/vectors/deeppilot.json");
const vectors = existsSync(FILE) && JSON.parse(readFileSync(FILE, "utf8"));
const options = { ignore: !vectors };

Deno.test("the signed text is the apps', byte for byte", options, () => {
  for (const { fields, canonical } of [...vectors.auth.cases, vectors.authAndroid]) {
    assert.equal(signedText(fields), canonical);
  }
});

Deno.test(
  "signatures made by Node and CryptoKit verify, high S included, and only with their key",
  options,
  async () => {
    const { cases, publicKeys } = vectors.auth;
    for (const { fields, signatures } of cases) {
      for (const [signer, signature] of Object.entries(signatures)) {
        for (const [owner, key] of Object.entries(publicKeys)) {
          assert.equal(await isSignedBy(key, { ...fields, signature }), owner === signer);
        }
      }
    }
  },
);

Deno.test("a device id is the hash of its key", options, async () => {
  await using lab = await startLab();
  for (const { publicKey, deviceId } of vectors.derived.keys) {
    assert.equal((await lab.unpairedPhone().pair(await lab.code(), { publicKey })).body.deviceId, deviceId);
  }
});

Deno.test("a document's block is the plugin's", options, () => {
  assert.equal(documentBlock(vectors.derived.document.input), vectors.derived.document.block);
});
