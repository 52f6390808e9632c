// This device's settings: notifications, language, and unpairing.
import { useSignal } from "@preact/signals";
import { forget } from "../state/account.ts";
import { closeSheet } from "../state/route.ts";
import type { Language } from "../text/notices.ts";
import { language, setLanguage, t } from "../text/text.ts";
import { useComputer } from "./computer_context.ts";
import { ConfirmButton } from "./confirm_button.tsx";
import { ErrorMessage } from "./errors.tsx";
import { NotificationSettings } from "./notification_settings.tsx";
import { Sheet } from "./sheet.tsx";

export function SettingsSheet() {
  const computer = useComputer();
  return (
    <Sheet title={t.settings}>
      <NotificationSettings />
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
