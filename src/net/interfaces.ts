// Picks, from this computer's network addresses, those at which a phone is likely to reach it.
import { BlockList } from "node:net";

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
/** Loopback, link-local, and the range that proxy tools use for fake addresses. */
const UNREACHABLE = ranges("127.0.0.0/8", "169.254.0.0/16", "198.18.0.0/15");

/** Of this computer's IPv4 addresses, the one that a phone most likely reaches: the LAN, then a tailnet, then any. */
export function bestAddress(interfaces: Interface[]): string | undefined {
  const usable = interfaces.filter(({ name, address }) => !VIRTUAL.test(name) && !UNREACHABLE.check(address));
  const rank = ({ name, address }: Interface) =>
    TAILNET.check(address) ? 1 : TUNNEL.test(name) ? 3 : LAN.check(address) ? 0 : 2;
  return usable.toSorted((a, b) => rank(a) - rank(b))[0]?.address;
}

/** This computer's addresses that are on a LAN, with those of a VPN last. */
export function lanAddresses(interfaces: Interface[]): string[] {
  const usable = interfaces.filter(({ name, address }) => !VIRTUAL.test(name) && LAN.check(address));
  return usable.toSorted((a, b) => Number(TUNNEL.test(a.name)) - Number(TUNNEL.test(b.name))).map(({ address }) =>
    address
  );
}

function ranges(...cidrs: string[]): BlockList {
  const list = new BlockList();
  for (const [network = "", prefix] of cidrs.map((cidr) => cidr.split("/"))) list.addSubnet(network, Number(prefix));
  return list;
}

export function isLoopback({ hostname }: URL): boolean {
  return /^(127(\.\d+){3}|localhost|\[::1\])$/.test(hostname);
}

/** Whether a value of `--host` names one address, and not all of them. */
export function isSpecificAddress(host: string | undefined): host is string {
  return !!host && host !== "0.0.0.0" && host !== "::";
}
