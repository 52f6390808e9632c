// Serves the web app's files. They are the same for everyone, and hold nothing of this bridge.
import { Buffer } from "node:buffer";
import { gunzipSync } from "node:zlib";
import { getMimeType } from "hono/utils/mime";
import { sha256 } from "../runtime/bytes.ts";

/** Each file gzipped and in base64, by its path. */
export type WebFiles = Record<string, string>;
export type WebAppSource = () => Promise<WebFiles>;

const CONNECT = "connect-src 'self'";
const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self' data:",
  CONNECT,
  "manifest-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
].join("; ");

const HEADERS = {
  "content-security-policy": POLICY,
  "cross-origin-opener-policy": "same-origin",
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff",
  "cache-control": "no-cache",
  "vary": "accept-encoding",
};

/**
 * Returns a handler, which gives undefined for a path that is not one of the app's. It loads the files on first use.
 * A page that is served through a relay may also call `relayUrl`, to ask whether its computer is off.
 */
export function webAppRoutes(source: WebAppSource) {
  let loading: ReturnType<typeof load> | undefined;
  return async ({ url, headers: requestHeaders }: Request, relayUrl?: string): Promise<Response | undefined> => {
    const files = await (loading ??= load(source)).catch((error) => {
      loading = undefined;
      throw error;
    });
    const file = files.get(new URL(url).pathname);
    if (!file) return undefined;
    const headers = { ...HEADERS, "content-type": file.type, etag: file.etag };
    if (relayUrl) headers["content-security-policy"] = POLICY.replace(CONNECT, `${CONNECT} ${relayUrl}`);
    if (requestHeaders.get("if-none-match")?.includes(file.etag)) return new Response(null, { status: 304, headers });
    if (!requestHeaders.get("accept-encoding")?.includes("gzip")) return new Response(file.bytes, { headers });
    return new Response(file.gzipped, { headers: { ...headers, "content-encoding": "gzip" } });
  };
}

async function load(source: WebAppSource) {
  return new Map(
    Object.entries(await source()).map(([name, base64]) => {
      const gzipped = Buffer.from(base64, "base64");
      const bytes = gunzipSync(gzipped);
      const file = { bytes, gzipped, etag: `W/"${sha256(bytes).slice(0, 16)}"` };
      return [name === "index.html" ? "/" : `/${name}`, { ...file, type: getMimeType(name) ?? "" }];
    }),
  );
}
