// Lets the app draw its first screen before the secondary ones have arrived. They are fetched straight afterwards, and
// not on a tap, so that they are there when the signal is not.
import { signal } from "@preact/signals";
import { type FunctionComponent, h } from "preact";
import { t } from "../text/text.ts";
import { Button } from "./controls.tsx";

type Screens = typeof import("./secondary_screens.ts");

const screens = signal<Screens | "failed" | undefined>(undefined);

export async function loadSecondaryScreens(): Promise<void> {
  screens.value = await import("./secondary_screens.ts").catch(() => "failed" as const);
}

/** A component that draws the screen of that name once it has arrived. */
export function secondary<Name extends keyof Screens>(name: Name): Screens[Name] {
  function Screen(props: object) {
    const loaded = screens.value;
    if (typeof loaded === "object") return h(loaded[name] as FunctionComponent, props);
    if (!loaded) return <p class="connecting" role="status">{t.loading}</p>;
    // A browser remembers that an import has failed, until the page is loaded again.
    return (
      <div class="toast" role="alert">
        <p>{t.notLoaded}</p>
        <Button class="plain small" isHarmless onClick={() => location.reload()}>{t.reload}</Button>
      </div>
    );
  }
  return Screen as Screens[Name];
}
