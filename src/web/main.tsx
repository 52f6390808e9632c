/// <reference lib="dom" />
/// <reference lib="dom.iterable" />
// The entry point of the web app, the phone client that the bridge serves to browsers. It loads the stored pairings,
// draws the first screen, and only then starts all that this screen does not need.
import { render } from "preact";
import { loadComputers } from "./state/account.ts";
import { watchTimeZone } from "./state/notification_choices.ts";
import { startPairing } from "./state/pairing.ts";
import { go, route } from "./state/route.ts";
import { watchPolicy, watchUpdates } from "./state/updates.ts";
import { startWorker } from "./state/workers.ts";
import { App, conversationScreens } from "./ui/app.tsx";
import { afterPaint, hasPainted } from "./ui/first_paint.ts";
import { loadSecondaryScreens } from "./ui/secondary.tsx";
import { loadShared } from "./ui/shared.tsx";
import { startTapGuard } from "./ui/tap_guard.ts";

// On iOS the keyboard covers the page and resizes only the visual viewport, so the body is shrunk to match.
visualViewport?.addEventListener("resize", () => {
  const { height, scale } = visualViewport as VisualViewport;
  const isCovered = scale === 1 && height < document.documentElement.clientHeight - 100;
  document.body.style.height = isCovered ? `${height}px` : "";
  if (isCovered) scrollTo(0, 0);
});
navigator.serviceWorker?.addEventListener("message", ({ data: hash }) => go(hash, ""));
navigator.serviceWorker?.startMessages();

async function start(): Promise<void> {
  watchPolicy();
  startPairing(await loadComputers());
  const isAtList = route.peek().page === "home";
  if (!isAtList) await conversationScreens.load();
  startTapGuard();
  render(<App />, document.getElementById("app") as HTMLElement);
  await afterPaint();
  hasPainted.value = true;
  startWorker();
  watchTimeZone();
  watchUpdates();
  loadShared();
  if (isAtList) await conversationScreens.load();
  await loadSecondaryScreens();
}

start();
