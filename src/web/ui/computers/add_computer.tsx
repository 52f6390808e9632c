// The page that adds another computer from its pairing link, or pairs again with one that was added.
import { MonitorSmartphone } from "lucide";
import { useEffect } from "preact/hooks";
import { adding, addWith } from "../../state/pairing.ts";
import { goBack } from "../../state/route.ts";
import { t } from "../../text/text.ts";
import { Button, Icon } from "../controls.tsx";
import { TextWithCode } from "../inline_text.tsx";
import { PairForm } from "../pair_form.tsx";

export function AddComputer() {
  useEffect(() => () => void (adding.peek()?.isBusy || (adding.value = undefined)), []);
  return (
    <main class="welcome">
      <span class="emblem calm">
        <Icon of={MonitorSmartphone} />
      </span>
      <h1>{t.computers.add}</h1>
      <p>
        <TextWithCode text={t.computers.addIntro} />
      </p>
      <PairForm attempt={adding.value} onLink={addWith} />
      <p class="note warning">{t.computers.trust(location.host)}</p>
      <Button class="plain" disabled={Boolean(adding.value?.isBusy)} isHarmless onClick={goBack}>{t.cancel}</Button>
    </main>
  );
}
