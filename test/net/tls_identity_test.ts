import assert from "node:assert/strict";
import { X509Certificate } from "node:crypto";
import { loadTlsIdentity } from "../../src/net/certificates/identity.ts";
import { SCOPES } from "../../src/protocol/constants.ts";
import { Store } from "../../src/store/store.ts";
import { tempDir } from "../../testkit/bridge/cli.ts";
import { startLab } from "../../testkit/bridge/lab.ts";

Deno.test("the key is P-256 and kept for good, and the certificate is renewed on it", async () => {
  using dir = tempDir();
  const store = await Store.open(dir.path);
  const first = await loadTlsIdentity(store, Date.UTC(2030, 0));
  const { publicKey, subject, ca } = new X509Certificate(first.cert);
  assert.deepEqual([publicKey.export({ format: "jwk" }).crv, subject, ca], ["P-256", "CN=dsh-deeppilot", false]);
  assert.deepEqual(await loadTlsIdentity(store, Date.UTC(2039, 0)), first);
  const renewed = await loadTlsIdentity(store, Date.UTC(2039, 11, 15));
  assert.equal(renewed.fingerprint, first.fingerprint);
  assert.equal(new Date(new X509Certificate(renewed.cert).validTo).getUTCFullYear(), 2049);
  await store.close();
});

Deno.test("a public address is advertised without the pin, unless it serves our own key", async () => {
  await using elsewhere = await startLab();
  const publicUrl = new URL("https://127.0.0.1:1");
  await using lab = await startLab({ publicUrl });
  const { tlsFingerprint } = await lab.admin.status();
  for (const [url, pin] of [[publicUrl.origin], [elsewhere.url], [lab.url, tlsFingerprint]]) {
    publicUrl.href = url;
    const invitation = await lab.admin.invite(SCOPES);
    assert.deepEqual([invitation.host, invitation.tlsFingerprint], [url, pin]);
    assert.equal(/the link has no pin/.test(invitation.warning), url === "https://127.0.0.1:1");
    assert.equal(new URL(invitation.link).searchParams.get("f"), pin ?? null);
    assert.equal((await lab.unpairedPhone().pair(invitation.code)).body.tlsFingerprint, pin);
  }
});
