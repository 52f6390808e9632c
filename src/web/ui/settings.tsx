import { forget } from "../state/account.ts";
import { isUntrusted, worker } from "../state/notifications.ts";
import { language, setLanguage, t } from "../text/text.ts";
import { Confirm, Fault, Phrase, Sheet, useAction, useRemote } from "./parts.tsx";

export function SettingsSheet({ onClose }: { onClose(): void }) {
  const remote = useRemote();
  async function unpair() {
    // Out of reach, the bridge keeps a record that no key can use, and that no push reaches.
    await remote.link.request("device.revoke").catch(() => {});
    await remote.notifications.unsubscribe();
    remote.stop();
    await forget();
  }
  return (
    <Sheet title={t.settings} onClose={onClose}>
      <NotificationSwitch />
      <div class="group">
        <label class="item">
          <span class="grow">{t.language}</span>
          <select value={language} onChange={({ currentTarget }) => setLanguage(currentTarget.value)}>
            <option value="en" lang="en">English</option>
            <option value="zh" lang="zh-CN">简体中文</option>
          </select>
        </label>
        <p class="item">
          <span class="grow">{t.device}</span>
          <small>{remote.identity.deviceName}</small>
        </p>
        <p class="item">
          <span class="grow">bridge</span>
          <small>{location.host} · {remote.welcome.value?.serverVersion}</small>
        </p>
      </div>
      <Confirm label={t.unpair} question={t.unpairNote} onConfirm={unpair} />
    </Sheet>
  );
}

function NotificationSwitch() {
  const remote = useRemote();
  const { isBusy, error, run } = useAction();
  const { notifications } = remote;
  const key = remote.can("notifications.register") && remote.welcome.value?.webPushKey;
  const isOn = notifications.isOn.value;
  const obstacle = remote.identity.isSelfSigned || isUntrusted.value
    ? t.pair.selfSigned
    : !worker.value?.pushManager
    ? t.push.install
    : Notification.permission === "denied"
    ? t.push.denied
    : remote.welcome.value && !key && t.push.off;
  function toggle(event: Event) {
    event.preventDefault();
    if (key) run(() => isOn ? notifications.turnOff() : notifications.turnOn(key));
  }
  return (
    <div>
      <label class="group item">
        <span class="grow">{t.notifications}</span>
        <input
          type="checkbox"
          role="switch"
          checked={isOn}
          disabled={isBusy || !key || Boolean(obstacle)}
          onClick={toggle}
        />
      </label>
      <p class="note">
        <Phrase text={obstacle || t.push.about} />
      </p>
      {!obstacle && <Fault error={error} />}
    </div>
  );
}
