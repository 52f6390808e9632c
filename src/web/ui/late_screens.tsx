// Lets the app draw its first screen before the others have arrived. They are fetched straight afterwards, and not on a
// tap, so that they are there when the signal is not.
import { signal } from "@preact/signals";
import { type FunctionComponent, h } from "preact";
import { t } from "../text/text.ts";
import { Button } from "./controls.tsx";

/** `screen(name)` is a component that draws the screen of that name once `load` has brought it. */
export function lateScreens<Screens extends object>(importScreens: () => Promise<Screens>) {
  const screens = signal<Screens | "failed" | undefined>(undefined);

  async function load(): Promise<void> {
    screens.value = await importScreens().catch(() => "failed" as const);
  }

  function screen<Name extends keyof Screens>(name: Name): Screens[Name] {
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

  return { load, screen };
}
