import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { generateKeyPairSync, verify } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { readApnsKey } from "../../src/push/apns.ts";
import { tempDir } from "../../testkit/bridge/cli.ts";

const { privateKey, publicKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
const pemOf = (key, type = "pkcs8") => key.export({ type, format: "pem" });

/** Apple's files name the curve a second time, inside the key, and have no final newline. */
function asAppleWritesIt() {
  const { d, x, y } = privateKey.export({ format: "jwk" });
  const [scalar, ...point] = [d, x, y].map((part) => Buffer.from(part, "base64url").toString("hex"));
  const curve = "06082a8648ce3d030107";
  const der = `308193020100301306072a8648ce3d0201${curve}047930770201010420${scalar}a00a${curve}a14403420004${
    point.join("")
  }`;
  const lines = Buffer.from(der, "hex").toString("base64").match(/.{1,64}/g);
  return ["-----BEGIN PRIVATE KEY-----", ...lines, "-----END PRIVATE KEY-----"].join("\n");
}

Deno.test("a .p8 file works as people have it", async () => {
  using dir = tempDir();
  const [path, p8, data] = [join(dir.path, "key.p8"), asAppleWritesIt(), Buffer.from("data")];
  const saved = [
    p8,
    pemOf(privateKey),
    `\ufeff${p8}`,
    `${p8}\n`.replaceAll("\n", "\r\n"),
    `\n  ${p8.replaceAll("\n", " \n  ")}\n\n`,
    p8.replaceAll("\n", ""),
  ];
  for (const content of saved) {
    writeFileSync(path, content);
    const signature = await crypto.subtle.sign({ name: "ECDSA", hash: "SHA-256" }, await readApnsKey(path), data);
    assert(verify("sha256", data, { key: publicKey, dsaEncoding: "ieee-p1363" }, Buffer.from(signature)));
  }
});

Deno.test("any other file is refused by its name, and none of it is shown", async () => {
  using dir = tempDir();
  const path = join(dir.path, "key.p8");
  const wrong = [
    "",
    asAppleWritesIt().slice(0, 120),
    pemOf(publicKey, "spki"),
    pemOf(generateKeyPairSync("ed25519").privateKey),
    pemOf(generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey),
    pemOf(generateKeyPairSync("ec", { namedCurve: "P-384" }).privateKey),
    privateKey.export({ type: "pkcs8", format: "der" }),
    Buffer.from(`\ufeff${asAppleWritesIt()}`, "utf16le"),
  ];
  const messages = new Set();
  for (const content of wrong) {
    writeFileSync(path, content);
    await assert.rejects(readApnsKey(path), ({ message }) => Boolean(messages.add(message)));
  }
  assert.deepEqual([...messages].map((message) => message.startsWith(`${path} is not an APNs key`)), [true]);
  await assert.rejects(readApnsKey("/dev/zero"), /\/dev\/zero is not an APNs key/);
  for (const unreadable of [dir.path, `${path}.gone`]) {
    await assert.rejects(
      readApnsKey(unreadable),
      ({ message }) => message.startsWith(`Cannot read the APNs key ${unreadable}`),
    );
  }
});
