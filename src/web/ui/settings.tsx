// This device's settings. Notifications and unpairing are for one computer. The rest is for the whole app.
import { useSignal } from "@preact/signals";
import { MonitorSmartphone } from "lucide";
import { forget, hasSeveral, nameOf } from "../state/account.ts";
import { keepsCopies, setKeepsCopies } from "../state/copies.ts";
import { go } from "../state/route.ts";
import { t } from "../text/text.ts";
import { ActionItem } from "./action_item.tsx";
import { useComputer } from "./computer_context.ts";
import { EachComputer } from "./computers/each_computer.tsx";
import { ComputerPicker } from "./computers/picker.tsx";
import { useComputerChoice } from "./computers/use_choice.ts";
import { ConfirmButton } from "./confirm_button.tsx";
import { ErrorMessage } from "./errors.tsx";
import { InstallHelp } from "./install.tsx";
import { LanguageChoice } from "./language_choice.tsx";
import { NotificationSettings } from "./notification_settings.tsx";
import { Sheet } from "./sheet.tsx";

export function SettingsSheet() {
  const { computer, choose } = useComputerChoice();
  return (
    <Sheet title={t.settings}>
      <ComputerPicker chosen={computer.id} onChoose={choose} />
      <EachComputer of={[computer]}>
        <NotificationSettings />
        <Pairing />
        {hasSeveral.value && <Unpair />}
      </EachComputer>
      {hasSeveral.value && <h3 class="label">{t.computers.wholeApp}</h3>}
      <div>
        <div class="group">
          <LanguageChoice />
          <OfflineReading />
        </div>
        <p class="note">{t.copies.about}</p>
      </div>
      <div>
        <ul class="group">
          <ActionItem icon={MonitorSmartphone} name={t.computers.add} onClick={() => go("#add", "")} />
        </ul>
        {hasSeveral.value && <p class="note">{t.computers.trust(location.host)}</p>}
      </div>
      <InstallHelp />
      {!hasSeveral.value && (
        <EachComputer of={[computer]}>
          <Unpair />
        </EachComputer>
      )}
    </Sheet>
  );
}

function OfflineReading() {
  return (
    <label class="item">
      <span class="grow">{t.copies.title}</span>
      <select
        value={keepsCopies.value ? "on" : "off"}
        onChange={({ currentTarget }) => setKeepsCopies(currentTarget.value === "on")}
      >
        <option value="on">{t.copies.on}</option>
        <option value="off">{t.copies.off}</option>
      </select>
    </label>
  );
}

function Pairing() {
  const { identity, origin, welcome } = useComputer();
  return (
    <div class="group">
      <p class="item">
        <span class="grow">{t.device}</span>
        <small>{identity.deviceName}</small>
      </p>
      <p class="item">
        <span class="grow">bridge</span>
        <small>{new URL(origin).host} · {welcome.value?.serverVersion}</small>
      </p>
    </div>
  );
}

/** Only the bridge can end a pairing. While it is out of reach, all that a phone can do is to delete its own key. */
function Unpair() {
  const computer = useComputer();
  const hasFailed = useSignal(false);
  const deleteKey = () => forget(computer);
  async function unpair() {
    if (computer.status.peek() === "revoked") return await deleteKey();
    await computer.client.request("c2s.device.revoke", {}).then(deleteKey, () => hasFailed.value = true);
  }
  const [label, question] = hasSeveral.value
    ? [t.computers.remove, t.computers.removeNote(nameOf(computer))]
    : [t.unpair, t.unpairNote];
  return (
    <>
      <ConfirmButton label={label} question={question} onConfirm={unpair} />
      <ErrorMessage error={hasFailed.value && t.unpairFailed} />
      {hasFailed.value && <ConfirmButton label={t.deleteKey} question={t.deleteKeyNote} onConfirm={deleteKey} />}
    </>
  );
}
