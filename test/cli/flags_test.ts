import assert from "node:assert/strict";
import { homedir } from "node:os";
import { parseDirectory, parseDshUrl, parseHost, parseProviderUrl, parsePublicUrl } from "../../src/cli/flags.ts";

Deno.test("DSH's address is taken as people paste or type it", () => {
  const typed = [
    "http://127.0.0.1:3080/",
    "127.0.0.1:3080",
    "dsh web: http://127.0.0.1:3080 (LAN: http://192.168.1.5:3080)",
    " dsh web: http://127.0.0.1:3080/?token=t\r\n",
    "HTTP://127.0.0.1:3080/#/s",
  ];
  for (const text of typed) assert.equal(parseDshUrl(text).origin, "http://127.0.0.1:3080");
  for (const text of ["", "3080", "http://", "ws://127.0.0.1:3080"]) assert.throws(() => parseDshUrl(text), /dsh web/);
});

Deno.test("a public address is one that the apps can use", () => {
  for (const text of ["https://mac.example/", "mac.example", "wss://MAC.example:443 "]) {
    assert.equal(parsePublicUrl(text).origin, "https://mac.example");
  }
  assert.throws(() => parsePublicUrl("http://mac.example"), /https/);
  for (const text of ["mac.example/bridge", "https://me@mac.example"]) {
    assert.throws(() => parsePublicUrl(text), /host and port only/);
  }
});

Deno.test("a host may have brackets, and a directory a tilde, but may not be a file", () => {
  assert.deepEqual([parseHost("[::1]"), parseDirectory("~/a b/")], ["::1", `${homedir()}/a b`]);
  assert.throws(() => parseDirectory(import.meta.filename), /not a directory/);
});

Deno.test("a push provider's address needs TLS", () => {
  const parse = (text) => parseProviderUrl(text, "--the-flag").href;
  assert.equal(parse(" relay.example/push "), "https://relay.example/push");
  for (const text of ["", "http://127.0.0.1:1", "https://me:pw@relay.example"]) {
    assert.throws(() => parse(text), /--the-flag/);
  }
});
