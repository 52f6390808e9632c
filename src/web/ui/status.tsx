// Says what is wrong with a computer's connection, and what to do about it: in a banner, or on a whole screen if it is
// the only computer and the app has given up.
import { ShieldAlert } from "lucide";
import { type FinalStatus, isFinal } from "../../client/client.ts";
import { pairing } from "../state/pairing.ts";
import { go } from "../state/route.ts";
import { newBuild } from "../state/updates.ts";
import { worker } from "../state/workers.ts";
import { t } from "../text/text.ts";
import { Age } from "./age.tsx";
import { useComputer } from "./computer_context.ts";
import { ComputerName } from "./computers/computer_name.tsx";
import { Button, Icon } from "./controls.tsx";
import { TextWithCode } from "./inline_text.tsx";

export function ConnectionBanner() {
  const { client, conversation, isHostDown, asOf: listsAsOf, status: { value: status } } = useComputer();
  const asOf = conversation.value?.storedAsOf.value ?? listsAsOf.value;
  const state = status === "online" ? isHostDown.value ? "hostDown" : asOf !== undefined && "catchingUp" : status;
  const [title, advice] = state ? t.status[state] : [];
  const age = asOf !== undefined && !isFinal(status) && <Age of={asOf} inWords={t.age.asOf} />;
  return (
    <div role="status">
      {title && !advice && <p class="connecting">{title} {age}</p>}
      {advice && (
        <div class="banner">
          <p>
            <ComputerName />
            <strong>{title}</strong> <TextWithCode text={advice} /> {age}
          </p>
          {isFinal(status) || status === "notLetIn"
            ? <Remedy status={status} class="small" />
            : status === "signedOut"
            ? <Button isHarmless class="small" onClick={signIn}>{t.signIn}</Button>
            : <Button isHarmless class="small" onClick={() => client.wake()}>{t.retry}</Button>}
        </div>
      )}
    </div>
  );
}

export function UpdateBanner() {
  return (
    <div role="status">
      {newBuild.value && (
        <div class="banner update">
          <p>{t.newVersion}</p>
          <Button class="small" onClick={() => location.reload()}>{t.reload}</Button>
        </div>
      )}
    </div>
  );
}

export function FinalStatusScreen({ status }: { status: FinalStatus }) {
  const { client } = useComputer();
  const [title, advice = ""] = t.status[status];
  return (
    <main class="welcome">
      <span class="emblem">
        <Icon of={ShieldAlert} />
      </span>
      <h1>{title}</h1>
      <p role="alert">
        <TextWithCode text={advice} />
      </p>
      <Remedy status={status} class="primary" />
      {status === "wrongHost" && <Button isHarmless onClick={() => client.connect()}>{t.retry}</Button>}
    </main>
  );
}

function Remedy({ status, class: kind }: { status: FinalStatus | "notLetIn"; class: string }) {
  const { id } = useComputer();
  async function reload() {
    await worker.peek()?.update().catch(() => {});
    location.reload();
  }
  const pairAgain = () => id ? go("#add", "") : pairing.value = {};
  return status === "outdated"
    ? <Button isHarmless class={kind} onClick={reload}>{t.reload}</Button>
    : <Button isHarmless class={kind} onClick={pairAgain}>{t.pairAgain}</Button>;
}

/** With a query, the service worker leaves the page to the network, where the proxy shows its login. */
function signIn(): void {
  location.assign(`/?sign-in${location.hash}`);
}
