// Makes a small internet out of Linux network namespaces: a server, a phone, and a computer at home behind NAT. It is
// built inside a sandbox that has no link to the machine's own network, and it ends with the sandbox's first process.
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { startDeno, tempDir } from "../bridge/cli.ts";
import { start } from "../system/process.ts";
import { findProgram } from "../system/programs.ts";

const [IP, NFT] = [findProgram("ip"), findProgram("nft")];

/** Goes before a command. When that command exits, the kernel kills all that it has started. */
export const SANDBOX = ["unshare", "--map-root-user", "--net", "--mount-proc", "--pid", "--fork", "--kill-child"];

/** The public ones are from the ranges that are kept for documentation. */
export const ADDRESSES = {
  server: "198.51.100.2",
  phone: "203.0.113.2",
  otherPhone: "203.0.113.3",
  /** The router's, as the internet sees it. */
  home: "192.0.2.2",
  computer: "192.168.1.2",
};

/** Connections leave the home under the router's address. The internet has no route to the addresses behind it. */
const HOME_ROUTER = `table ip home {
  chain out { type nat hook postrouting priority 100; oifname "uplink" masquerade; }
}`;

export function canMakeNetwork() {
  const trial = `${IP} link add name one type veth peer name other && ${NFT} '${HOME_ROUTER}' && ` +
    "echo 1 > /proc/sys/net/ipv4/ip_forward && mount --bind /etc/hosts /etc/resolv.conf";
  return !!IP && !!NFT && spawnSync(SANDBOX[0], [...SANDBOX.slice(1), "sh", "-c", trial]).status === 0;
}

/** Runs a script as the first process in a `SANDBOX`. It is given a folder for files, and has to print "The end". */
export async function runInSandbox(script) {
  using dir = tempDir();
  const options = { via: SANDBOX, env: { TMPDIR: dir.path } };
  const { code, stdout, stderr } = await startDeno(["run", "-A", "--quiet", script, dir.path], options).exited;
  assert.deepEqual([code, stdout], [0, "The end\n"], stderr);
}

/** The result of an errand of `testkit/v2/errands.ts`, on the host that `via` leads to. */
export async function errand(via, name, options) {
  const args = ["run", "-A", "--quiet", join(import.meta.dirname, "../v2/errands.ts"), name, JSON.stringify(options)];
  const { code, stdout, stderr } = await startDeno(args, { via }).exited;
  assert.equal(code, 0, stderr);
  return JSON.parse(stdout);
}

/**
 * For the first process in a `SANDBOX`, which becomes the computer. Every host asks the server for names. Returns for
 * each other host the words that run a command on it. `dir` is for files.
 */
export async function makeNetwork(dir) {
  const computer = isolate(dir, `nameserver ${ADDRESSES.server}\n`);
  const hosts = await Promise.all(Array.from({ length: 4 }, newHost));
  const [internet, router, server, phone] = hosts;
  connect(server, ADDRESSES.server, internet);
  connect(phone, ADDRESSES.phone, internet);
  connect(router, ADDRESSES.home, internet);
  connect(computer, ADDRESSES.computer, router);
  ip(phone, `address add ${ADDRESSES.otherPhone}/24 dev uplink`);
  for (const host of [internet, router]) run(host, ["sh", "-c", "echo 1 > /proc/sys/net/ipv4/ip_forward"]);
  run(router, [NFT, HOME_ROUTER]);
  const stop = () => Promise.all(hosts.map((host) => host.stop()));
  return { router: router.via, server: server.via, phone: phone.via, [Symbol.asyncDispose]: stop };
}

/**
 * For the first process in a `SANDBOX`: a computer and a phone on one link that has only IPv6, under 2001:db8::/64.
 * `addAddress` gives the computer an address, with the flags of `ip address add`.
 */
export async function makeIpv6Network(dir) {
  const [computer, phone] = [isolate(dir), await newHost()];
  ip(computer, `link add name wlan0 type veth peer name wlan0 netns ${phone.pid}`, "link set wlan0 up");
  ip(phone, "address add 2001:db8::99/64 dev wlan0 nodad", "link set wlan0 up");
  const addAddress = (address, flags = "") => ip(computer, `address add ${address} dev wlan0 ${flags}`);
  return { phone: phone.via, addAddress, [Symbol.asyncDispose]: () => phone.stop() };
}

/** For the first process in a `SANDBOX`: leaves it with loopback, and with no resolver but those in `resolvConf`. */
export function isolate(dir, resolvConf = "") {
  assert.equal(Deno.pid, 1, "Outside a sandbox this would change the machine's own network");
  const computer = { pid: Deno.pid, via: [] };
  ip(computer, "link set lo up");
  // The machine's own resolvers can be reached by Unix sockets, which a network namespace does not cut off.
  const files = { "resolv.conf": resolvConf, "nsswitch.conf": "hosts: files dns\n" };
  for (const [name, text] of Object.entries(files)) {
    writeFileSync(join(dir, name), text);
    if (existsSync(`/etc/${name}`)) run(computer, ["mount", "--bind", join(dir, name), `/etc/${name}`]);
  }
  if (existsSync("/var/run/nscd")) run(computer, ["mount", "-t", "tmpfs", "none", "/var/run/nscd"]);
  for (const name of Object.keys(Deno.env.toObject())) if (/_proxy$/i.test(name)) Deno.env.delete(name);
  return computer;
}

/** A namespace lasts as long as a process is in it. */
async function newHost() {
  const { pid, printed, stop } = start("unshare", ["--net", "sh", "-c", "echo ready; exec sleep infinity"]);
  await printed(/ready/);
  const host = { pid, stop, via: ["nsenter", "--target", String(pid), "--net"] };
  ip(host, "link set lo up");
  return host;
}

/** The gateway gets the first address of the host's /24. */
function connect(host, address, gateway) {
  const [port, gatewayAddress] = [`to${host.pid}`, address.replace(/\d+$/, "1")];
  ip(host, `link add name uplink type veth peer name ${port} netns ${gateway.pid}`);
  ip(gateway, `address add ${gatewayAddress}/24 dev ${port}`, `link set ${port} up`);
  ip(host, `address add ${address}/24 dev uplink`, "link set uplink up", `route add default via ${gatewayAddress}`);
}

function ip(host, ...commands) {
  run(host, [IP, "-batch", "-"], commands.join("\n"));
}

function run({ via }, command, input) {
  const [program, ...args] = [...via, ...command];
  execFileSync(program, args, { input });
}
