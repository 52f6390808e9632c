// A row of a list in a sheet, which acts when it is tapped.
import type { IconNode } from "lucide";
import type { ComponentChildren } from "preact";
import { Icon } from "./controls.tsx";
import { guard } from "./tap_guard.ts";

interface Props {
  icon: IconNode;
  name: string;
  detail?: ComponentChildren;
  disabled?: boolean | undefined;
  onClick(): void;
}

export function ActionItem({ icon, name, detail, ...rest }: Props) {
  return (
    <li>
      <button type="button" ref={guard} class="item" {...rest}>
        <Icon of={icon} />
        <span class="grow">
          <span class="line">{name}</span>
          {detail && <small class="line">{detail}</small>}
        </span>
      </button>
    </li>
  );
}
