// The buttons, icons and spinner that every screen uses.
import type { IconNode } from "lucide";
import { type ComponentChildren, h } from "preact";
import { go, hashAt } from "../state/route.ts";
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

export function IconButton(props: ButtonProps & { icon: IconNode; label: string; isPressed?: boolean }) {
  const { class: kind = "", isHarmless, icon, label, isPressed, ...rest } = props;
  return (
    <button
      type="button"
      ref={isHarmless ? null : guard}
      class={`round ${kind}`}
      aria-label={label}
      aria-pressed={isPressed}
      title={label}
      {...rest}
    >
      <Icon of={icon} />
    </button>
  );
}

/** A link to another screen of the app. Without `to`, its content is shown the same, and does nothing. */
export function Link({ to, ...props }: { to: string | undefined; class: string; children: ComponentChildren }) {
  if (!to) return <div {...props} />;
  // Following the link by itself would leave no mark in the history that there is a page to go back to.
  return <a href={hashAt(to)} onClick={(event) => (event.preventDefault(), go(to))} {...props} />;
}

export function Spinner({ label = t.loading }: { label?: string }) {
  return <span class="spinner" role="img" aria-label={label} />;
}
