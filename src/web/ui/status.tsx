// Says what is wrong with the connection, and what to do about it: in a banner while the app keeps trying, and on a
// whole screen once it has given up.
import { ShieldAlert } from "lucide";
import type { FinalStatus } from "../../client/client.ts";
import { pairing } from "../state/account.ts";
import { worker } from "../state/notifications.ts";
import { t } from "../text/text.ts";
import { useComputer } from "./computer_context.ts";
import { Button, Icon } from "./controls.tsx";
import { TextWithCode } from "./inline_text.tsx";

export function ConnectionBanner() {
  const { client, isHostDown, status: { value: status } } = useComputer();
  const state = status === "online" ? isHostDown.value && "hostDown" : status;
  const [title, advice] = state ? t.status[state] : [];
  return (
    <div role="status">
      {state === "connecting" && <p class="connecting">{title}</p>}
      {advice && (
        <div class="banner">
          <p>
            <strong>{title}</strong> <TextWithCode text={advice} />
          </p>
          <Button isHarmless class="small" onClick={() => client.wake()}>{t.retry}</Button>
        </div>
      )}
    </div>
  );
}

export function FinalStatusScreen({ status }: { status: FinalStatus }) {
  const { client } = useComputer();
  const [title, advice = ""] = t.status[status];
  async function reload() {
    await worker.peek()?.update().catch(() => {});
    location.reload();
  }
  return (
    <main class="welcome">
      <span class="emblem">
        <Icon of={ShieldAlert} />
      </span>
      <h1>{title}</h1>
      <p role="alert">
        <TextWithCode text={advice} />
      </p>
      {status === "outdated"
        ? <Button isHarmless class="primary" onClick={reload}>{t.reload}</Button>
        : <Button isHarmless class="primary" onClick={() => pairing.value = {}}>{t.pairAgain}</Button>}
      {status === "wrongHost" && <Button isHarmless onClick={() => client.connect()}>{t.retry}</Button>}
    </main>
  );
}
