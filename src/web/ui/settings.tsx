// This device's settings: notifications, language, and unpairing.
import { useSignal } from "@preact/signals";
import { forget } from "../state/account.ts";
import { isUntrusted, worker } from "../state/notifications.ts";
import { closeSheet } from "../state/route.ts";
import type { Language } from "../text/notices.ts";
import { language, setLanguage, t } from "../text/text.ts";
import { useComputer } from "./computer_context.ts";
import { ConfirmButton } from "./confirm_button.tsx";
import { ErrorMessage } from "./errors.tsx";
import { useAction } from "./hooks.ts";
import { TextWithCode } from "./inline_text.tsx";
import { Sheet } from "./sheet.tsx";
import { guard } from "./tap_guard.ts";

export function SettingsSheet() {
  const computer = useComputer();
  return (
    <Sheet title={t.settings}>
      <NotificationSwitch />
      <div class="group">
        <LanguageChoice />
        <p class="item">
          <span class="grow">{t.device}</span>
          <small>{computer.identity.deviceName}</small>
        </p>
        <p class="item">
          <span class="grow">bridge</span>
          <small>{location.host} · {computer.welcome.value?.serverVersion}</small>
        </p>
      </div>
      <Unpair />
    </Sheet>
  );
}

export function LanguageChoice() {
  function choose(chosen: Language) {
    closeSheet();
    setLanguage(chosen);
  }
  return (
    <label class="item">
      <span class="grow">{t.language}</span>
      <select value={language.value} onChange={({ currentTarget }) => choose(currentTarget.value as Language)}>
        <option value="en" lang="en">English</option>
        <option value="zh" lang="zh-CN">简体中文</option>
      </select>
    </label>
  );
}

/** Only the bridge can end a pairing. While it is out of reach, all that a phone can do is to delete its own key. */
function Unpair() {
  const computer = useComputer();
  const hasFailed = useSignal(false);
  async function deleteKey() {
    await computer.notifications.unsubscribe().catch(() => {});
    await forget();
  }
  const unpair = () => computer.client.request("c2s.device.revoke", {}).then(deleteKey, () => hasFailed.value = true);
  return (
    <>
      <ConfirmButton label={t.unpair} question={t.unpairNote} onConfirm={unpair} />
      <ErrorMessage error={hasFailed.value && t.unpairFailed} />
      {hasFailed.value && <ConfirmButton label={t.deleteKey} question={t.deleteKeyNote} onConfirm={deleteKey} />}
    </>
  );
}

function NotificationSwitch() {
  const computer = useComputer();
  const { isBusy, error, run } = useAction();
  const { notifications } = computer;
  const key = computer.can("notifications.register") && computer.welcome.value?.webPushKey;
  const isOn = notifications.isOn.value;
  const obstacle = computer.identity.isSelfSigned || isUntrusted.value
    ? t.pair.selfSigned
    : !worker.value?.pushManager
    ? t.push.install
    : Notification.permission === "denied"
    ? t.push.denied
    : computer.status.value !== "online"
    ? t.push.offline
    : !key && t.push.off;
  function toggle(event: Event) {
    event.preventDefault();
    if (key) run(() => isOn ? notifications.turnOff() : notifications.turnOn(key));
  }
  return (
    <div>
      <label class="group item">
        <span class="grow">{t.notifications}</span>
        <input
          ref={guard}
          type="checkbox"
          role="switch"
          checked={isOn}
          disabled={isBusy || !key || Boolean(obstacle)}
          onClick={toggle}
        />
      </label>
      <p class="note">
        <TextWithCode text={obstacle || t.push.about} />
      </p>
      {!obstacle && <ErrorMessage error={error} />}
    </div>
  );
}
