// The front's copy of DSH's login: the check of the Host and Origin headers, and the exchange of the printed token for
// a cookie.
import { Buffer } from "node:buffer";
import { createHash, createHmac, randomBytes } from "node:crypto";

const LOOPBACK = /^(localhost|\[::1\]|127(\.\d+){3})$/;

function authorityOf({ host }) {
  return URL.parse(`http://${host}`)?.host;
}

function isTrusted(headers) {
  const url = URL.parse(`http://${headers.host}`);
  if (!url || !LOOPBACK.test(url.hostname) || headers["sec-fetch-site"] === "cross-site") return false;
  return headers.origin === undefined || URL.parse(headers.origin)?.host === url.host;
}

export function createLogin(secret, lifetimeMs) {
  const token = randomBytes(32).toString("base64url");
  const nameFor = (authority) => `dsh-auth-${createHash("sha256").update(authority).digest("base64url")}`;
  const signed = (body) => `v1.${body}.${createHmac("sha256", secret).update(body).digest("base64url")}`;

  function mint(authority) {
    const issuedAt = Date.now();
    const expiresAt = issuedAt + lifetimeMs;
    const body = Buffer.from(JSON.stringify({ version: 1, authority, issuedAt, expiresAt })).toString("base64url");
    return `${nameFor(authority)}=${signed(body)}; Max-Age=${Math.floor(lifetimeMs / 1000)}; Path=/; ` +
      `Expires=${new Date(expiresAt).toUTCString()}; HttpOnly; SameSite=Strict`;
  }

  function hasCookie(headers) {
    const authority = authorityOf(headers);
    if (!authority) return false;
    const [, value, body] = headers.cookie?.match(`(?:^|;) *${nameFor(authority)}=(v1\\.([\\w-]+)[^; ]*)`) ?? [];
    if (!value || value !== signed(body)) return false;
    const claims = JSON.parse(Buffer.from(body, "base64url"));
    // A cookie that was made to last longer than the present setting allows is void.
    return claims.authority === authority && claims.expiresAt > Date.now() &&
      claims.expiresAt - claims.issuedAt <= lifetimeMs;
  }

  return {
    token,
    /** The status that turns away a call or an upgrade, if any. */
    rejection: ({ headers }) => !isTrusted(headers) ? 403 : !hasCookie(headers) ? 401 : undefined,
    /** The status, body and headers of the index page. */
    index({ method, headers }, query) {
      const tokens = query.getAll("token");
      const authority = authorityOf(headers);
      const redirect = { "cache-control": "no-store", "location": "./", "referrer-policy": "no-referrer" };
      if (method === "GET" && authority && tokens.length === 1 && tokens[0] === token) {
        return [303, "", { ...redirect, "set-cookie": mint(authority) }];
      }
      if (!hasCookie(headers)) return [401, "Open the URL that dsh web printed.\n", { "cache-control": "no-store" }];
      // A stale token beside a good cookie is redirected too, but the cookie is not renewed.
      return tokens.length ? [303, "", redirect] : [200, "<!doctype html>", { "content-type": "text/html" }];
    },
  };
}
