// Decides which web pages may call the bridge. Its own page may. So may the web app that another bridge serves, for as
// long as a device that was paired from that origin stays paired. Any other page can only redeem a pairing
// code.
import type { MiddlewareHandler } from "hono";
import { isOwnOrigin } from "../../net/origin.ts";
import { isTrustworthyOrigin } from "../../protocol/origins.ts";
import { failure } from "../http_failure.ts";
import type { Access } from "./access.ts";
import type { Pairing } from "./pairing.ts";

const REFUSAL = "Foreign origin";
/** The replies to a pairing that a page with a valid code can get: paired, too many devices, and paused. */
const VALID_CODE_STATUSES = [201, 409, 503];

interface OriginOptions {
  access: Access;
  pairing: Pairing;
  publicUrl(): URL | undefined;
}

export class Origins {
  readonly #options: OriginOptions;

  constructor(options: OriginOptions) {
    this.#options = options;
  }

  /** A request's `origin`, unless that is missing or the bridge's own. */
  foreign({ origin, host }: { origin?: string | undefined; host?: string | undefined }): string | undefined {
    return isOwnOrigin(origin, host, this.#options.publicUrl()) ? undefined : origin;
  }

  /** Takes what {@link foreign} has returned. */
  isLetIn(foreign: string | undefined): boolean {
    return foreign === undefined || this.#options.access.list().some(({ origin }) => origin === foreign);
  }

  /** Refuses the HTTP requests of pages that are not let in, and lets the others read their replies. */
  readonly guard: MiddlewareHandler = async (c, next) => {
    const { access, pairing } = this.#options;
    const origin = this.foreign(c.req.header());
    // Behind a proxy that changes `Host`, the bridge's own page looks foreign. The browser knows better, and no page
    // can set this header.
    if (origin === undefined || c.req.header("sec-fetch-site") === "same-origin") return await next();
    const cors = { "access-control-allow-origin": origin, "vary": "origin" };
    const isLetIn = this.isLetIn(origin);
    // A browser's preflight has no body, and so no code. It is answered only while there is a code to redeem.
    const mayPair = c.req.path === "/phone/pair" && isTrustworthyOrigin(origin) && (isLetIn || pairing.hasOpenCode);
    if (mayPair && c.req.method === "OPTIONS") {
      return c.body(null, 204, { ...cors, "access-control-allow-headers": "content-type" });
    }
    if (!isLetIn && !mayPair) {
      // A phone that was away when it was revoked can no longer log in to learn of it, and has to delete what it keeps.
      const device = access.get(c.req.query("device") ?? "");
      return failure(403, REFUSAL, device?.origin === origin ? { headers: cors, fields: { revoked: true } } : {});
    }
    await next();
    if (!isLetIn && !VALID_CODE_STATUSES.includes(c.res.status)) c.res = failure(403, REFUSAL);
    for (const [name, value] of Object.entries(cors)) c.res.headers.append(name, value);
  };
}
