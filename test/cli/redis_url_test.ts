import assert from "node:assert/strict";
import { parseRedisUrl } from "../../src/cli/relay/redis_url.ts";

const PLAIN = { host: "cache", port: 6379, db: 0, isTls: false };

Deno.test("a Redis URL is read as people write it", () => {
  const cases = {
    "redis://cache": {},
    ' "redis://cache:6379/" \r\n': {},
    "cache:6380": { port: 6380 },
    "REDISS://cache/2": { isTls: true, db: 2 },
    "valkeys://cache": { isTls: true },
    "redis://[::1]:7": { host: "::1", port: 7 },
    "redis://:secret@cache": { password: "secret" },
    "redis://secret@cache": { password: "secret" },
    "redis://relay:a%40b%25@cache": { username: "relay", password: "a@b%" },
    "redis://relay:a/b+c=#?@:é@cache/1": { username: "relay", password: "a/b+c=#?@:é", db: 1 },
  };
  for (const [url, expected] of Object.entries(cases)) {
    assert.deepEqual(parseRedisUrl(url), { ...PLAIN, ...expected }, url);
  }
});

Deno.test("any other is refused, without its password", () => {
  const wrong = ["http://:secret@cache", "redis://:secret@", "redis://:secret@cache/x", "redis://:secret@cache:99999"];
  for (const url of ["", ...wrong, "redis://:secret@cache?tls=true", "redis://:secret%@cache"]) {
    assert.throws(
      () => parseRedisUrl(url),
      ({ message }) => /--redis-url/.test(message) && !/secret/.test(message),
      url,
    );
  }
});
