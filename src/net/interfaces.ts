// Picks, from this computer's network addresses, those at which a phone is likely to reach it.
import { spawnSync } from "node:child_process";
import { BlockList, isIPv6 } from "node:net";

export { isLoopback } from "../runtime/urls.ts";

interface Interface {
  name: string;
  address: string;
}

/** Adapters that lead only to containers and virtual machines on this computer. */
const VIRTUAL = new RegExp(
  "^(docker|br-|veth(?!ernet)|virbr|lxc|lxd|incus|podman|cni|flannel|cali|kube|bridge\\d|vmnet|vmenet|vnic|vboxnet|mpqemu)" +
    "|^vEthernet \\((WSL|Default Switch|Docker|nat)|VirtualBox|VMware",
  "i",
);
/** VPNs: a phone can be on one, but is more likely to share the Wi-Fi. */
const TUNNEL = /^(u?tun|tap|wg|ppp|zt|ipsec)/i;

const LAN = ranges("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16");
const TAILNET = ranges("100.64.0.0/10");
/**
 * Loopback, link-local, the range that proxy tools use for fake addresses, and the one that a system gives itself on an
 * IPv6-only network, so that old programs still see IPv4 (RFC 7335).
 */
const UNREACHABLE = ranges("127.0.0.0/8", "169.254.0.0/16", "198.18.0.0/15", "192.0.0.0/29");
/** Unlike a global address, a local one stays when the provider changes the prefix. */
const LOCAL_IPV6 = ranges("fc00::/7");
/** A link-local address is of no use, since it needs the name of the phone's own interface. */
const GLOBAL_IPV6 = ranges("2000::/3");
/** Linux's flags for an address that is temporary, has failed the check for a duplicate, or is deprecated. */
const SHORT_LIVED_FLAGS = 0x01 | 0x08 | 0x20;

/**
 * Of this computer's addresses, the one that a phone most likely reaches: IPv4 on the LAN, a tailnet, any other IPv4,
 * IPv6, and last a VPN.
 */
export function bestAddress(interfaces: Interface[]): string | undefined {
  const ranked = interfaces.filter(isUsable).toSorted((a, b) => rankOf(a) - rankOf(b));
  const [best] = ranked;
  if (!best || !isIPv6(best.address)) return best?.address;
  // A phone keeps the address at which it has paired, and a privacy address is gone within days.
  const avoided = shortLivedAddresses();
  const lasting = ranked.find(({ name, address }) => name === best.name && !has(avoided, address));
  return (lasting ?? best).address;
}

function isUsable({ name, address }: Interface): boolean {
  if (VIRTUAL.test(name)) return false;
  return isIPv6(address) ? has(LOCAL_IPV6, address) || has(GLOBAL_IPV6, address) : !has(UNREACHABLE, address);
}

function rankOf({ name, address }: Interface): number {
  if (isIPv6(address)) return TUNNEL.test(name) || name.startsWith("tailscale") ? 6 : has(LOCAL_IPV6, address) ? 3 : 4;
  return has(TAILNET, address) ? 1 : TUNNEL.test(name) ? 5 : has(LAN, address) ? 0 : 2;
}

/** Only Linux is asked, which lists its newest address first. Deno gives no flags, and may not open the file itself. */
function shortLivedAddresses(): BlockList {
  const list = new BlockList();
  if (Deno.build.os !== "linux") return list;
  const table = spawnSync("/bin/sh", ["-c", "cat /proc/net/if_inet6"], { encoding: "utf8" }).stdout ?? "";
  for (const [, digits = "", flags = ""] of table.matchAll(/^([\da-f]{32})(?: +\w+){3} +(\w+)/gm)) {
    if (parseInt(flags, 16) & SHORT_LIVED_FLAGS) list.addAddress(digits.replace(/.{4}(?!$)/g, "$&:"), "ipv6");
  }
  return list;
}

/** This computer's IPv4 addresses that are on a LAN, with those of a VPN last. The apps take no others as hints. */
export function lanAddresses(interfaces: Interface[]): string[] {
  const usable = interfaces.filter(({ name, address }) => !VIRTUAL.test(name) && has(LAN, address));
  return usable.toSorted((a, b) => Number(TUNNEL.test(a.name)) - Number(TUNNEL.test(b.name))).map(({ address }) =>
    address
  );
}

function ranges(...cidrs: string[]): BlockList {
  const list = new BlockList();
  for (const [network = "", prefix] of cidrs.map((cidr) => cidr.split("/"))) {
    list.addSubnet(network, Number(prefix), familyOf(network));
  }
  return list;
}

function has(list: BlockList, address: string): boolean {
  return list.check(address, familyOf(address));
}

function familyOf(address: string) {
  return isIPv6(address) ? "ipv6" : "ipv4";
}

/** Whether a value of `--host` names one address, and not all of them. */
export function isSpecificAddress(host: string | undefined): host is string {
  return !!host && host !== "0.0.0.0" && host !== "::";
}
