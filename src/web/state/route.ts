// Which page and sheet (modal panel) are shown. The page is in the URL's fragment, so that a notification can link to
// it. An open sheet has its own history entry, so that Back closes it, as does going anywhere else.
import { signal } from "@preact/signals";

type Route = ({ page: "home" | "inbox" } | { page: "session"; sessionId: string }) & { sheet?: string };

/** `history.back()` is asynchronous. This keeps a second tap in the meantime from going back twice. */
let isGoingBack = false;

export const route = signal(read());
addEventListener("popstate", () => {
  isGoingBack = false;
  route.value = read();
});
// A reload closes a sheet.
closeSheet();

export function sessionHash(sessionId: string): string {
  return `#s/${encodeURIComponent(sessionId)}`;
}

export function go(hash: string): void {
  if (hash === location.hash) return closeSheet();
  history[route.peek().sheet ? "replaceState" : "pushState"]({ hasBack: true }, "", hash);
  route.value = read();
}

/** Goes home if there is no earlier entry, as on a page that a link or a notification opened. */
export function goBack(): void {
  if (!history.state?.hasBack) return goHome();
  if (!isGoingBack) history.back();
  isGoingBack = true;
}

export function goHome(): void {
  history.replaceState(null, "", "/");
  route.value = read();
}

export function openSheet(sheet: string): void {
  if (route.peek().sheet !== sheet) history.pushState({ hasBack: true, sheet }, "");
  route.value = read();
}

export function closeSheet(): void {
  if (route.peek().sheet) goBack();
}

function read(): Route {
  const sessionId = location.hash.startsWith("#s/") && new URLSearchParams(`id=${location.hash.slice(3)}`).get("id");
  const sheet = history.state?.sheet;
  if (sessionId) return { page: "session", sessionId, sheet };
  return { page: location.hash === "#inbox" ? "inbox" : "home", sheet };
}
