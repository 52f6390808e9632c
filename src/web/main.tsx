/// <reference lib="dom" />
/// <reference lib="dom.iterable" />
// The entry point of the web app, the phone client that the bridge serves to browsers. It draws the app, loads the
// stored pairings and starts the service worker.
import { render } from "preact";
import { loadComputers } from "./state/account.ts";
import { watchTimeZone } from "./state/notification_choices.ts";
import { startPairing } from "./state/pairing.ts";
import { go } from "./state/route.ts";
import { watchUpdates } from "./state/updates.ts";
import { startWorker } from "./state/workers.ts";
import { App } from "./ui/app.tsx";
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

const loading = loadComputers();
watchTimeZone();
startTapGuard();
render(<App />, document.getElementById("app") as HTMLElement);
loading.then((unconfirmedIds) => {
  startPairing(unconfirmedIds);
  watchUpdates();
  loadShared();
});
loadSecondaryScreens();
startWorker();
