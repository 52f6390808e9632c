// Stops Deno from choosing a proxy by itself. It would send even loopback requests there, reads NO_PROXY in one way for
// `fetch` and in another for `node:http`, and throws from `node:http`, quoting the password, if the proxy is SOCKS.
// The variables stay in the environment, since DSH needs them. Importing this file is enough for `node:http`.
import http from "node:http";

// With NODE_USE_ENV_PROXY=1, every agent takes the proxy, and not only the global one as in Node.
(http as unknown as { setGlobalProxyFromEnv(env: object): void }).setGlobalProxyFromEnv({});

const VARIABLES = ["http_proxy", "https_proxy", "all_proxy", "no_proxy"].flatMap((name) => [name, name.toUpperCase()]);

/**
 * A client for `fetch` that uses `options.proxy` or none. No option turns the environment off, but a client reads it
 * only while it is made, and no other code runs meanwhile.
 */
export function createHttpClient(options: Deno.CreateHttpClientOptions): Deno.HttpClient {
  const saved = VARIABLES.map((name) => [name, Deno.env.get(name) ?? ""] as const).filter(([, value]) => value);
  // Blanked, since deleting would move the C library's list while another thread may be reading it.
  for (const [name] of saved) Deno.env.set(name, "");
  try {
    return Deno.createHttpClient(options);
  } finally {
    for (const [name, value] of saved) Deno.env.set(name, value);
  }
}
