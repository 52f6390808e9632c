// The replies of the two HTTP routes of DeepPilot's protocol v2, which need no login. The body of a pairing request is
// in payloads.ts.
import type { PROTOCOL_VERSION, Scope } from "./constants.ts";

/** `GET /phone/health`. */
export interface Health {
  ok: true;
  /** False while connections are paused. */
  enabled: boolean;
  protocolVersion: typeof PROTOCOL_VERSION;
  serverVersion: string;
  /** Whether the bridge is connected to DSH. */
  dataPlane: boolean;
  /** Our extension. Set if the request came through a relay that the bridge has joined. */
  relayed?: true;
  /**
   * Our extension, for a request with `?page=ORIGIN`. Set if a socket from that origin is refused until a device has
   * been paired from it, as it is for the bridge's own page behind a proxy that changes `Host`.
   */
  pairFirst?: { audience: string };
  /**
   * Our extension, for a request with `?device=ID`. Set if that device was revoked. The refusal of the origin that it
   * was paired from has this field too.
   */
  revoked?: true;
}

/** `POST /phone/pair`, with status 201. */
export interface Paired {
  ok: true;
  v: typeof PROTOCOL_VERSION;
  deviceId: string;
  audience: string;
  scopes: Scope[];
  tlsFingerprint: string | undefined;
}
