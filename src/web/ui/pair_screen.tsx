// The screen that pairs with the computer that serves the app.
import { isSelfSigned } from "../../client/invitation.ts";
import { computers } from "../state/account.ts";
import { pairing, pairWith } from "../state/pairing.ts";
import { isUntrusted } from "../state/workers.ts";
import { t } from "../text/text.ts";
import { Button } from "./controls.tsx";
import { TextWithCode } from "./inline_text.tsx";
import { mustInstallOnIos } from "./install.tsx";
import { LanguageChoice } from "./language_choice.tsx";
import { PairForm } from "./pair_form.tsx";

export function PairScreen() {
  const { isBusy, invitation } = pairing.value ?? {};
  const lacksTrust = isUntrusted.value || (invitation?.isWebLink && isSelfSigned(location.origin, invitation));
  return (
    <main class="welcome">
      <img src="/icon.svg" alt="" width="72" height="72" />
      <h1>{t.pair.title}</h1>
      <p>
        <TextWithCode text={isSecureContext ? t.pair.intro : t.pair.insecure} />
      </p>
      {isSecureContext && <PairForm attempt={pairing.value} onLink={pairWith} />}
      {computers.value.length > 0 && !isBusy && (
        <Button class="plain" onClick={() => pairing.value = undefined}>{t.cancel}</Button>
      )}
      {lacksTrust
        ? (
          <p class="note warning">
            <TextWithCode text={t.pair.selfSigned} />
          </p>
        )
        : mustInstallOnIos && <p class="note warning">{t.install.ios}</p>}
      <div class="group">
        <LanguageChoice />
      </div>
    </main>
  );
}
