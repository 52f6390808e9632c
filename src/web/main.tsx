/// <reference lib="dom" />
/// <reference lib="dom.iterable" />
// The entry point of the web app, the phone client that the bridge serves to browsers. It draws the app, loads the
// stored pairing and starts the service worker.
import { render } from "preact";
import { start } from "./state/account.ts";
import { startWorker } from "./state/notifications.ts";
import { go } from "./state/route.ts";
import { App } from "./ui/app.tsx";
import { loadSecondaryScreens } from "./ui/secondary.tsx";
import { startTapGuard } from "./ui/tap_guard.ts";

// On iOS the keyboard covers the page and resizes only the visual viewport, so the body is shrunk to match.
visualViewport?.addEventListener("resize", () => {
  const { height, scale } = visualViewport as VisualViewport;
  const isCovered = scale === 1 && height < document.documentElement.clientHeight - 100;
  document.body.style.height = isCovered ? `${height}px` : "";
  if (isCovered) scrollTo(0, 0);
});
navigator.serviceWorker?.addEventListener("message", ({ data: hash }) => go(hash));
navigator.serviceWorker?.startMessages();

startTapGuard();
render(<App />, document.getElementById("app") as HTMLElement);
start();
loadSecondaryScreens();
startWorker();
