// The part of the settings that is about notifications: the main switch and, while that is on, a switch for each kind,
// the sound and quiet hours.
import { useSignal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import type { Notice } from "../../protocol/objects.ts";
import { timeZone } from "../state/notification_choices.ts";
import { isUntrusted, worker } from "../state/workers.ts";
import { t } from "../text/text.ts";
import { useComputer } from "./computer_context.ts";
import { ErrorMessage } from "./errors.tsx";
import { useAction } from "./hooks.ts";
import { TextWithCode } from "./inline_text.tsx";
import { guard } from "./tap_guard.ts";

/** The bridge confirms most changes sooner than this, and a note that came and went with each would only distract. */
const UNSENT_NOTE_AFTER_MS = 800;

export function NotificationSettings() {
  const computer = useComputer();
  const { isBusy, error, run } = useAction();
  const { notifications } = computer;
  useEffect(() => void (notifications.worker.peek() || notifications.startWorker().catch(() => {})), []);
  const key = computer.can("notifications.register") && computer.welcome.value?.webPushKey;
  const isOn = notifications.isOn.value;
  const obstacle = computer.identity.isSelfSigned || isUntrusted.value
    ? t.pair.selfSigned
    : !worker.value?.pushManager
    ? t.push.install
    : !notifications.worker.value
    ? t.push.noWorker
    : Notification.permission === "denied"
    ? t.push.denied
    : computer.status.value !== "online"
    ? t.push.offline
    : !key && t.push.off;
  const toggle = () => key && run(() => isOn ? notifications.turnOff() : notifications.turnOn(key));
  return (
    <>
      <div>
        <div class="group">
          <Switch
            label={t.notifications}
            isOn={isOn}
            disabled={isBusy || !key || Boolean(obstacle)}
            onToggle={toggle}
          />
        </div>
        <p class="note">
          <TextWithCode text={obstacle || t.push.about} />
        </p>
        {!obstacle && <ErrorMessage error={error} />}
      </div>
      {/* A change while they are being turned off would register them again. */}
      {isOn && !isBusy && (
        <div class="notification-choices">
          <Kinds />
          <SoundAndQuietHours />
          {notifications.choices.areUnsent.value && <UnsentNote />}
        </div>
      )}
    </>
  );
}

function UnsentNote() {
  const isShown = useSignal(false);
  useEffect(() => {
    const timer = setTimeout(() => isShown.value = true, UNSENT_NOTE_AFTER_MS);
    return () => clearTimeout(timer);
  }, []);
  return isShown.value ? <p class="note warning unsent" role="alert">{t.push.unsent}</p> : null;
}

function Kinds() {
  const { choices } = useComputer().notifications;
  const { categories } = choices.chosen.value;
  const kinds = Object.entries(t.push.kinds) as [Notice["category"], string][];
  return (
    <div class="group" role="group" aria-label={t.push.kindsLabel}>
      {kinds.map(([category, label]) => (
        <Switch
          key={category}
          label={label}
          isOn={categories[category] ?? true}
          onToggle={(isOn) => choices.choose({ categories: { ...categories, [category]: isOn } })}
        />
      ))}
    </div>
  );
}

function SoundAndQuietHours() {
  const { notifications } = useComputer();
  const { choices } = notifications;
  const { soundEnabled, quietHours } = choices.chosen.value;
  const { enabled, startMinutes, endMinutes } = quietHours;
  const change = (fields: Partial<typeof quietHours>) => choices.choose({ quietHours: { ...quietHours, ...fields } });
  const zone = timeZone.value.replaceAll("_", " ");
  return (
    <div>
      <div class="group">
        <Switch
          label={t.push.sound}
          isOn={soundEnabled}
          onToggle={(soundEnabled) => choices.choose({ soundEnabled })}
        />
        <Switch label={t.push.quietHours} isOn={enabled} onToggle={(enabled) => change({ enabled })} />
        {enabled && (
          <>
            <TimeField label={t.push.from} minutes={startMinutes} onPick={(startMinutes) => change({ startMinutes })} />
            <TimeField label={t.push.until} minutes={endMinutes} onPick={(endMinutes) => change({ endMinutes })} />
          </>
        )}
      </div>
      <p class="note">{t.push.alwaysRings}</p>
      {enabled && (notifications.isZoneRefused.value
        ? <p class="note warning" role="alert">{t.push.unknownZone(zone)}</p>
        : <p class="note">{startMinutes === endMinutes ? t.push.allDay : t.push.inZone(zone)}</p>)}
    </div>
  );
}

interface SwitchProps {
  label: string;
  isOn: boolean;
  disabled?: boolean;
  onToggle(isOn: boolean): void;
}

/** It shows `isOn`, and not the tap, since a change can take time or fail. */
function Switch({ label, isOn, disabled, onToggle }: SwitchProps) {
  function onChange({ currentTarget }: { currentTarget: HTMLInputElement }) {
    currentTarget.checked = isOn;
    onToggle(!isOn);
  }
  return (
    <label class="item">
      <span class="grow">{label}</span>
      <input ref={guard} type="checkbox" role="switch" checked={isOn} disabled={disabled} onChange={onChange} />
    </label>
  );
}

/** A field that is cleared or half filled in changes nothing, and shows the last time again when it is left. */
function TimeField({ label, minutes, onPick }: { label: string; minutes: number; onPick(minutes: number): void }) {
  const value = [Math.floor(minutes / 60), minutes % 60].map((part) => String(part).padStart(2, "0")).join(":");
  function onChange({ currentTarget }: { currentTarget: HTMLInputElement }) {
    const [hour = 0, minute] = currentTarget.value.split(":").map(Number);
    if (minute !== undefined) onPick(hour * 60 + minute);
  }
  return (
    <label class="item">
      <span class="grow">{label}</span>
      <input
        ref={guard}
        type="time"
        required
        value={value}
        onChange={onChange}
        onBlur={({ currentTarget }) => currentTarget.value = value}
      />
    </label>
  );
}
