// Lets the app draw its first screen before the others have arrived. They are fetched straight afterwards, and not on a
// tap, so that they are there when the signal is not.
import { type Signal, signal } from "@preact/signals";
import { type FunctionComponent, h } from "preact";
import { t } from "../text/text.ts";
import { Button } from "./controls.tsx";

type Loading<Screens> = Signal<Screens | "failed" | undefined>;
type Conversation = typeof import("./conversation_screens.ts");
type Secondary = typeof import("./secondary_screens.ts");

const conversationScreens: Loading<Conversation> = signal(undefined);
const secondaryScreens: Loading<Secondary> = signal(undefined);
const failed = () => "failed" as const;

export async function loadConversationScreens(): Promise<void> {
  conversationScreens.value = await import("./conversation_screens.ts").catch(failed);
}

export async function loadSecondaryScreens(): Promise<void> {
  secondaryScreens.value = await import("./secondary_screens.ts").catch(failed);
}

export function conversationScreen<Name extends keyof Conversation>(name: Name): Conversation[Name] {
  return onceLoaded(conversationScreens, name);
}

export function secondary<Name extends keyof Secondary>(name: Name): Secondary[Name] {
  return onceLoaded(secondaryScreens, name);
}

/** A component that draws the screen of that name once it has arrived. */
function onceLoaded<Screens extends object, Name extends keyof Screens>(screens: Loading<Screens>, name: Name) {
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
