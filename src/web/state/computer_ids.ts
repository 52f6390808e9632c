// A computer's id in this app: in links, in the keys of what is stored for it, and in the scope of its service worker.
// The computer that serves the app has the empty id, and its keys have no prefix. The service workers use this too.
import { base64url, fromBase64url } from "../../protocol/base64url.ts";

/** The key of a computer's `Identity`. */
export const IDENTITY = "identity";
/**
 * The bridge may accept a pairing code and its reply be lost. So a new identity is stored under this key before the
 * code is sent, and the app can find out later by logging in with it.
 */
export const UNCONFIRMED = "unconfirmed identity";

export function idOf(origin: string): string {
  return origin === location.origin ? "" : base64url(origin);
}

export function originOf(id: string): string {
  return id ? new TextDecoder().decode(fromBase64url(id)) : location.origin;
}

export function storedKey(id: string, key: string): string {
  return id ? `@${id} ${key}` : key;
}

/** Undoes {@link storedKey}. */
export function splitKey(stored: string): { id: string; key: string } {
  const [prefix = "", id = ""] = /^@([\w-]+) /.exec(stored) ?? [];
  return { id, key: stored.slice(prefix.length) };
}

/** The computers that have something stored under `key`. */
export function idsWith(key: string, storedKeys: string[]): string[] {
  return storedKeys.map(splitKey).filter((it) => it.key === key).map(({ id }) => id);
}

/** A push subscription belongs to one worker and one bridge's key. So each added computer has a worker of its own. */
export function pushScopeOf(id: string): string {
  return `/computers/${id}/`;
}

/** Undoes {@link pushScopeOf}. It is empty for the scope of the app's own worker. */
export function idOfPushScope(scope: string): string {
  return /\/computers\/([\w-]+)\/$/.exec(scope)?.[1] ?? "";
}
