import assert from "node:assert/strict";
import { ProxyError, proxyFor } from "../../src/runtime/proxy/settings.ts";

const choose = (url, env) => proxyFor(new URL(url), new Map(Object.entries(env)));
const read = (HTTPS_PROXY) => choose("https://relay.example", { HTTPS_PROXY });
const isDirect = (host, NO_PROXY) => !choose(`https://${host}`, { ALL_PROXY: "proxy.example:1", NO_PROXY });

Deno.test("a proxy is taken as people write it", () => {
  const login = (username, password) => ({ login: { username, password } });
  const cases = {
    "127.0.0.1:7890": { scheme: "http", host: "127.0.0.1", port: 7890, login: undefined },
    ' "HTTP://Proxy.Example/"\r\n': { scheme: "http", host: "proxy.example", port: 80 },
    "https://proxy.example:80": { scheme: "https", port: 80 },
    "socks5://[::1]": { scheme: "socks5h", host: "::1", port: 1080 },
    "socks://127.0.0.1:80/": { scheme: "socks5h", port: 80 },
    "socks5h://me:p%40w@h:1": { scheme: "socks5h", host: "h", ...login("me", "p@w") },
    "socks5://me@corp:a@b#c/d:100%密@h:1": { host: "h", port: 1, ...login("me@corp", "a@b#c/d:100%密") },
    "token@h:1": login("token", ""),
  };
  for (const [text, expected] of Object.entries(cases)) assert.partialDeepStrictEqual(read(text), expected, text);
});

Deno.test("HTTPS_PROXY wins over ALL_PROXY, lower case over upper, and an empty one counts as unset", () => {
  const env = { https_proxy: "a", HTTPS_PROXY: "b", all_proxy: "c", ALL_PROXY: "d", HTTP_PROXY: "e" };
  for (const variable of Object.keys(env).slice(0, -1)) {
    assert.partialDeepStrictEqual(choose("wss://relay.example", env), { variable, host: env[variable] });
    env[variable] = " ";
  }
  assert.equal(choose("wss://relay.example", env), undefined);
});

Deno.test("an unusable proxy is refused by its variable's name, and never quoted", () => {
  const cases = ["socks4://me:SECRET@h", "me:SECRET", "http://me:SECRET@", "http://h:99999", "http://SECRET h:1"];
  for (const text of [...cases, "http://h/SECRET.pac", `socks5://me:${"SECRET".repeat(50)}@h`]) {
    assert.throws(() => read(text), ProxyError, text);
    assert.throws(() => read(text), { message: /^HTTPS_PROXY cannot be used: (?!.*SECRET)/i });
  }
});

Deno.test("loopback has no proxy in any spelling, even if the setting is unusable", () => {
  for (const host of ["127.0.0.1", "127.9.1", "LOCALHOST.", "a.relay.localhost", "[0::1]", "[::ffff:127.0.0.1]"]) {
    assert.equal(choose(`https://${host}:8443`, { HTTPS_PROXY: "ftp://h" }), undefined, host);
  }
  for (const host of ["127.0.0.1.example", "notlocalhost", "[::2]"]) assert(!isDirect(host, ""), host);
});

Deno.test("NO_PROXY takes ranges, addresses, names and ports", () => {
  const cases = [
    ["10.0.0.0/8", ["10.0.0.0", "10.255.1.2:8443"], ["11.0.0.0", "10.example", "[a00::]"]],
    ["192.168.1.77/26", ["192.168.1.64", "192.168.1.127"], ["192.168.1.63", "192.168.1.128"]],
    ["0.0.0.0/0", ["203.0.113.1"], ["[2001:db8::1]", "relay.example"]],
    ["FD00::/8 [2001:db8::]/33", ["[fdff::1]", "[2001:db8:7fff::1]"], ["[fe00::1]", "[2001:db8:8000::]", "253.0.0.1"]],
    ["2001:db8:0::1,[2001:db8::2]:8443", ["[2001:db8::1]:9", "[2001:db8::2]:8443"], ["[2001:db8::2]"]],
    ["192.168.*;10.1.2.3:443", ["192.168.4.5", "10.1.2.3"], ["192.16.8.1", "10.1.2.3:444", "110.1.2.3"]],
    ["a.example, .b.example,*.c.example", ["a.example.", "x.a.example", "b.example", "x.c.example"], ["xa.example"]],
    ["*", ["relay.example", "203.0.113.1"], []],
    ["10.0.0.0/33,10.0.0.0/,/8,::/129,fe80::%eth0/10,<local>,.,10.0.0.9", ["10.0.0.9"], ["10.0.0.0", "[fe80::1]", "a"]],
  ];
  for (const [list, direct, proxied] of cases) {
    assert.deepEqual([...direct, ...proxied].filter((host) => isDirect(host, list)), direct, list);
  }
  assert.equal(choose("https://10.0.0.1", { ALL_PROXY: "h", no_proxy: "a", NO_PROXY: "10.0.0.0/8" }), undefined);
});
