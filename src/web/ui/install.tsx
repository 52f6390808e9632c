// Says how to put the app on the Home Screen. On iOS only an app that is there can get notifications.
import { signal } from "@preact/signals";
import { isInstalled } from "../state/device_name.ts";
import { isUntrusted } from "../state/workers.ts";
import { t } from "../text/text.ts";
import { Button } from "./controls.tsx";

/** An iPad says that it is a Mac. */
export const mustInstallOnIos = !isInstalled() && /iPhone|iPad|Macintosh/.test(navigator.userAgent) &&
  navigator.maxTouchPoints > 0;

/** Chromium offers it once it has found that the app can be installed. */
const offer = signal<Event & { prompt?(): Promise<unknown> } | undefined>(undefined);
addEventListener("beforeinstallprompt", (event) => offer.value = event);

export function InstallHelp() {
  if (isInstalled() || isUntrusted.value) return null;
  function install() {
    offer.peek()?.prompt?.().catch(() => {});
    offer.value = undefined;
  }
  if (offer.value) return <Button class="wide" onClick={install}>{t.install.button}</Button>;
  return <p class="note">{mustInstallOnIos ? t.install.ios : t.install.other}</p>;
}
