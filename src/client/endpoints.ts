// Opens the bridge's WebSocket and reads its health route, given the origin at which the bridge is reached. A browser
// does not say why a socket has failed, so this also finds the cause over HTTP.
import type { Health } from "../protocol/http.ts";
import { SECOND } from "../runtime/clock.ts";
import type { Identity } from "./identity.ts";

const HEALTH_TIMEOUT_MS = 8 * SECOND;

/**
 * `computerOff`: the relay answers, and has no link to the computer. `signedOut`: a proxy with a login of its own
 * answers in the bridge's place. `notLetIn`: a server at another origin answers, and does not let the page read that. It
 * is a bridge that does not know the device, or a proxy with no bridge behind it.
 */
export type Obstacle = "unreachable" | "computerOff" | "signedOut" | "notLetIn" | "paused" | "revoked" | "notPaired";

export function openSocket(origin: string): WebSocket {
  return new WebSocket(`${origin.replace("http", "ws")}/phone`);
}

/** Undefined if no bridge answers. `page` is the origin of the page that asks. */
export function readHealth(origin: string, query: { page?: string } = {}): Promise<Health | undefined> {
  return getJson(healthUrl(origin, query));
}

/** Whether any server answers at `origin`, even one that does not let this page read its answer. */
export async function isAnswering(origin: string): Promise<boolean> {
  return await get(healthUrl(origin, {}), { mode: "no-cors" }) !== undefined;
}

/** What keeps a paired device from connecting. Undefined if the bridge answers, and nothing is known to be wrong. */
export async function findObstacle(origin: string, identity: Identity, page = origin): Promise<Obstacle | undefined> {
  const answers = page !== origin && isAnswering(origin);
  const response = await get(healthUrl(origin, { device: identity.deviceId, page }), { redirect: "manual" });
  const health: Partial<Health> | undefined = await response?.json().catch(() => undefined);
  if (health?.revoked) return "revoked";
  if (health?.ok) return health.pairFirst ? "notPaired" : health.enabled ? undefined : "paused";
  // Neither a relay's answer nor a proxy's cookie is given to a page at another origin.
  if (page !== origin) return await answers ? "notLetIn" : "unreachable";
  if (response && isSignIn(response)) return "signedOut";
  return identity.isRelayed && await isComputerOff(origin) ? "computerOff" : "unreachable";
}

/** A proxy asks for its login with a redirect, a refusal, or the form itself. */
function isSignIn({ type, status, headers }: Response): boolean {
  const isForm = status === 200 && Boolean(headers.get("content-type")?.includes("html"));
  return type === "opaqueredirect" || status === 401 || status === 403 || isForm;
}

/** `origin` is https://LABEL.RELAY. True only if the relay answers, and says that the computer is not connected. */
async function isComputerOff(origin: string): Promise<boolean> {
  const url = origin.replace(/\/\/([^.]+)\.(.+)/, "//$2/api/v1/reach/$1");
  return (await getJson<{ value: { online: boolean } }>(url))?.value.online === false;
}

function healthUrl(origin: string, query: Record<string, string>): URL {
  return Object.assign(new URL(`${origin}/phone/health`), { search: String(new URLSearchParams(query)) });
}

async function getJson<T>(url: string | URL): Promise<T | undefined> {
  const reply = await (await get(url))?.json().catch(() => undefined);
  return reply?.ok ? reply : undefined;
}

function get(url: string | URL, options?: RequestInit): Promise<Response | undefined> {
  return fetch(url, { ...options, signal: AbortSignal.timeout(HEALTH_TIMEOUT_MS) }).catch(() => undefined);
}
