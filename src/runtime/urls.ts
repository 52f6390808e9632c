// Reads the host and port of a URL as a socket needs them, and tells whether they mean this computer.

const LOOPBACK = /^(127(\.\d+){3}|(.+\.)?localhost\.?|\[::1\]|\[::ffff:7f[\da-f]{2}:[\da-f]+\])$/;

/** An IPv6 address loses its brackets. */
export function hostOf({ hostname }: URL): string {
  return hostname.replace(/^\[|\]$/g, "");
}

export function isTls({ protocol }: URL): boolean {
  return protocol === "https:" || protocol === "wss:";
}

export function portOf(url: URL): number {
  return Number(url.port || (isTls(url) ? 443 : 80));
}

/** Names below `localhost` count too (RFC 6761). */
export function isLoopback({ hostname }: URL): boolean {
  return LOOPBACK.test(hostname);
}
