// Matches an address against the list in NO_PROXY. A name is never looked up for this, so a range matches only a URL
// that has an IP address in it, as in curl and Go.
import { BlockList, isIP } from "node:net";
import { hostOf, portOf } from "../urls.ts";

/** Entries that make no sense are skipped, since other programs read the same list and have their own extensions. */
export function isListed(url: URL, list: string): boolean {
  const host = hostOf(url).replace(/\.$/, "");
  return list.toLowerCase().split(/[\s,;"']+/).filter(Boolean).some((entry) => {
    // The last group of an IPv6 address is not a port, unless brackets say so.
    const [, pattern = entry, port] = /^(\[.*\]|[^:]*):(\d+)$/.exec(entry) ?? [];
    if (port && Number(port) !== portOf(url)) return false;
    return pattern === "*" || (isIP(host) ? matchesAddress : matchesName)(host, pattern);
  });
}

/** `example.com`, `.example.com` and `*.example.com` all mean that name and those below it. */
function matchesName(name: string, pattern: string): boolean {
  if (/^\*[^.]/.test(pattern)) return name.endsWith(pattern.slice(1));
  return `.${name}`.endsWith(`.${pattern.replace(/^\*?\.|\.$/g, "")}`);
}

/** An address, a range in CIDR notation, or a start such as `192.168.*`, which proxy apps put in their lists. */
function matchesAddress(address: string, pattern: string): boolean {
  const start = /^((?:\d+\.)+)\*(?:\.\*)*$/.exec(pattern)?.[1];
  if (start) return address.startsWith(start);
  const [, network = "", prefix] = /^([^/]*)(?:\/(\d{1,3}))?$/.exec(pattern.replace(/[[\]]/g, "")) ?? [];
  const [family, bits] = isIP(address) === 4 ? ["ipv4", 32] as const : ["ipv6", 128] as const;
  if (isIP(network) !== isIP(address) || network.includes("%") || Number(prefix) > bits) return false;
  const range = new BlockList();
  range.addSubnet(network, Number(prefix ?? bits), family);
  return range.check(address, family);
}
