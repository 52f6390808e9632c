// Where the person is. It is kept in the fragment, so that Back and a notification's link both work.
import { signal } from "@preact/signals";

export type Route = { page: "home" | "inbox" } | { page: "session"; sessionId: string };

export const route = signal(read());
addEventListener("popstate", () => route.value = read());

export function sessionHash(sessionId: string): string {
  return `#s/${encodeURIComponent(sessionId)}`;
}

export function go(hash: string): void {
  if (hash !== location.hash) history.pushState({ hasBack: true }, "", hash);
  route.value = read();
}

/** A page that was opened by a link or a notification has nothing behind it. */
export function goBack(): void {
  if (history.state?.hasBack) history.back();
  else goHome();
}

export function goHome(): void {
  history.replaceState(null, "", "/");
  route.value = read();
}

function read(): Route {
  const sessionId = location.hash.startsWith("#s/") && new URLSearchParams(`id=${location.hash.slice(3)}`).get("id");
  return sessionId ? { page: "session", sessionId } : { page: location.hash === "#inbox" ? "inbox" : "home" };
}
