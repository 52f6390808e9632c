// A row of a list in a sheet, which acts when it is tapped.
import type { IconNode } from "lucide";
import type { ComponentChildren } from "preact";
import { Icon } from "./controls.tsx";
import { guard } from "./tap_guard.ts";

interface Content {
  icon: IconNode;
  name: string;
  detail?: ComponentChildren;
}

interface Props extends Content {
  disabled?: boolean | undefined;
  onClick(): void;
}

export function ActionItem({ icon, name, detail, ...rest }: Props) {
  return (
    <li>
      <button type="button" ref={guard} class="item" {...rest}>
        <ItemContent icon={icon} name={name} detail={detail} />
      </button>
    </li>
  );
}

/** Also for a row that does no harm when tapped, and so must not wait for the tap guard. */
export function ItemContent({ icon, name, detail }: Content) {
  return (
    <>
      <Icon of={icon} />
      <span class="grow">
        <span class="line">{name}</span>
        {detail && <small class="line">{detail}</small>}
      </span>
    </>
  );
}
