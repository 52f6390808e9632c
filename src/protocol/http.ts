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
