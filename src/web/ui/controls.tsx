// The buttons, icons and spinner that every screen uses.
import type { IconNode } from "lucide";
import { type ComponentChildren, h } from "preact";
import { t } from "../text/text.ts";
import { guard } from "./tap_guard.ts";

export function Icon({ of, label }: { of: IconNode; label?: string }) {
  return (
    <svg class="icon" viewBox="0 0 24 24" {...label ? { role: "img", "aria-label": label } : { "aria-hidden": true }}>
      {of.map(([tag, attributes]) =>
        h(tag, attributes)
      )}
    </svg>
  );
}

interface ButtonProps {
  class?: string;
  disabled?: boolean;
  /** Set it for a button that only navigates. Any other ignores taps just after it appears or moves (tap_guard.ts). */
  isHarmless?: boolean;
  onClick(): void;
}

export function Button(props: ButtonProps & { children: ComponentChildren }) {
  const { class: kind = "", isHarmless, ...rest } = props;
  return <button type="button" ref={isHarmless ? null : guard} class={`button ${kind}`} {...rest} />;
}

export function IconButton(props: ButtonProps & { icon: IconNode; label: string }) {
  const { class: kind = "", isHarmless, icon, label, ...rest } = props;
  return (
    <button
      type="button"
      ref={isHarmless ? null : guard}
      class={`round ${kind}`}
      aria-label={label}
      title={label}
      {...rest}
    >
      <Icon of={icon} />
    </button>
  );
}

export function Spinner({ label = t.loading }: { label?: string }) {
  return <span class="spinner" role="img" aria-label={label} />;
}
