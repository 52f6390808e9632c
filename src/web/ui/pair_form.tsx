// The pairing screen: a QR scanner, and a field for the pairing link.
import { useSignal } from "@preact/signals";
import { ScanLine } from "lucide";
import { useEffect, useRef } from "preact/hooks";
import { isSelfSigned, parseInvitation } from "../../client/invitation.ts";
import { computer, pairing, pairWith } from "../state/account.ts";
import { isUntrusted } from "../state/notifications.ts";
import { closeSheet, openSheet, route } from "../state/route.ts";
import { loadScript } from "../state/lazy_scripts.ts";
import { t } from "../text/text.ts";
import { Button, Icon } from "./controls.tsx";
import { ErrorMessage } from "./errors.tsx";
import { TextWithCode } from "./inline_text.tsx";
import { LanguageChoice } from "./settings.tsx";
import { Sheet } from "./sheet.tsx";

const SCAN_EVERY_MS = 150;

export function PairScreen() {
  const { isBusy = false, reason, text, invitation } = pairing.value ?? {};
  const typed = useSignal<string | undefined>(undefined);
  // A link that was opened or scanned can be tried again.
  const link = typed.value ?? text ?? "";
  const lacksTrust = isUntrusted.value || (invitation?.isWebLink && isSelfSigned(location.origin, invitation));
  function submit(event: Event) {
    event.preventDefault();
    pairWith(link);
  }
  function onScan(text: string) {
    closeSheet();
    pairWith(text);
  }
  return (
    <main class="welcome">
      <img src="/icon.svg" alt="" width="72" height="72" />
      <h1>{t.pair.title}</h1>
      <p>
        <TextWithCode text={isSecureContext ? t.pair.intro : t.pair.insecure} />
      </p>
      <ErrorMessage error={reason && t.pair[reason]} />
      {isSecureContext && (
        <>
          <Button class="primary" disabled={isBusy} isHarmless onClick={() => openSheet("scan")}>
            <Icon of={ScanLine} />
            {isBusy ? t.pair.busy : t.pair.scan}
          </Button>
          <form class="inline" onSubmit={submit}>
            <input
              class="field"
              aria-label={t.pair.link}
              placeholder={t.pair.link}
              autocomplete="off"
              autocapitalize="off"
              spellcheck={false}
              value={link}
              onInput={({ currentTarget }) => typed.value = currentTarget.value}
            />
            <button type="submit" class="button" disabled={isBusy || !link.trim()}>{t.pair.submit}</button>
          </form>
        </>
      )}
      {computer.value && !isBusy && <Button class="plain" onClick={() => pairing.value = undefined}>{t.cancel}</Button>}
      {lacksTrust && (
        <p class="note warning">
          <TextWithCode text={t.pair.selfSigned} />
        </p>
      )}
      <div class="group">
        <LanguageChoice />
      </div>
      {route.value.sheet === "scan" && (
        <Sheet title={t.pair.scan}>
          <Scanner onScan={onScan} />
        </Sheet>
      )}
    </main>
  );
}

/** An iPhone's camera opens links in Safari, not in an app on the Home Screen, so the app needs its own scanner. */
function Scanner({ onScan }: { onScan(link: string): void }) {
  const [video, hasFailed, sawOther] = [useRef<HTMLVideoElement>(null), useSignal(false), useSignal(false)];
  useEffect(() => {
    const controller = new AbortController();
    scan(video.current as HTMLVideoElement, controller.signal, () => sawOther.value = true).then(
      (link) => link && onScan(link),
      () => hasFailed.value = true,
    );
    return () => controller.abort();
  }, []);
  if (hasFailed.value) return <ErrorMessage error={t.pair.noCamera} />;
  return (
    <>
      <video ref={video} class="camera" playsInline muted />
      <ErrorMessage error={sawOther.value && t.pair.otherCode} />
    </>
  );
}

async function scan(
  video: HTMLVideoElement,
  ended: AbortSignal,
  onOtherCode: () => void,
): Promise<string | undefined> {
  const { readQrCode } = await loadScript("scan");
  const camera = video.srcObject = await navigator.mediaDevices.getUserMedia({ video: { facingMode: "environment" } });
  try {
    await video.play();
    const canvas = document.createElement("canvas");
    const context = canvas.getContext("2d", { willReadFrequently: true }) as CanvasRenderingContext2D;
    while (!ended.aborted) {
      [canvas.width, canvas.height] = [video.videoWidth || 1, video.videoHeight || 1];
      context.drawImage(video, 0, 0);
      const text = readQrCode(context.getImageData(0, 0, canvas.width, canvas.height));
      if (text && parseInvitation(text)) return text;
      if (text) onOtherCode();
      await new Promise((resolve) => setTimeout(resolve, SCAN_EVERY_MS));
    }
  } finally {
    for (const track of camera.getTracks()) track.stop();
  }
}
