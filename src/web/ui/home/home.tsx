// The home screen: the list of sessions, a search in their names and conversations, and the ways to the scheduled
// tasks, the archive, the settings and a new session.
import { useSignal } from "@preact/signals";
import { Archive, CalendarClock, Search, Settings, SquarePen } from "lucide";
import { MAX_SEARCH_LENGTH } from "../../../protocol/constants.ts";
import { isUntrusted } from "../../state/notifications.ts";
import { go, openSheet, route, schedulesHash } from "../../state/route.ts";
import { readLocal, writeLocal } from "../../state/storage.ts";
import { t } from "../../text/text.ts";
import { useComputer } from "../computer_context.ts";
import { Button, Icon, IconButton } from "../controls.tsx";
import { TextWithCode } from "../inline_text.tsx";
import { closeKeyboardOnEnter } from "../keyboard.ts";
import { secondary } from "../secondary.tsx";
import { SessionList } from "./session_list.tsx";

const NewSession = secondary("NewSession");
const SearchResults = secondary("SearchResults");
const SettingsSheet = secondary("SettingsSheet");

export function Home() {
  const computer = useComputer();
  const [typed, isComposing] = [useSignal(""), useSignal(false)];
  const query = typed.value.trim();
  const searchesInside = Boolean(query && computer.welcome.value?.capabilities.search && computer.can("sessions.read"));
  return (
    <nav class="pane home" aria-label={t.sessions}>
      <header class="bar">
        <h1>{t.sessions}</h1>
        {computer.can("sessions.read") && computer.welcome.value?.capabilities.schedules && (
          <IconButton
            icon={CalendarClock}
            label={t.schedules.title}
            isHarmless
            onClick={() => go(schedulesHash())}
          />
        )}
        {computer.can("sessions.read") && (
          <IconButton
            icon={Archive}
            label={t.archiveList.title}
            isHarmless
            onClick={() => go("#archive")}
          />
        )}
        <IconButton icon={Settings} label={t.settings} isHarmless onClick={() => openSheet("settings")} />
        {computer.can("sessions.manage") && (
          <IconButton
            icon={SquarePen}
            class="primary"
            label={t.newSession}
            isHarmless
            onClick={() => openSheet("new")}
          />
        )}
      </header>
      <div class="scroll">
        <label class="search">
          <Icon of={Search} />
          <input
            type="search"
            aria-label={t.search}
            placeholder={t.search}
            autocapitalize="off"
            enterkeyhint="search"
            maxLength={MAX_SEARCH_LENGTH}
            value={typed.value}
            onInput={({ currentTarget }) => typed.value = currentTarget.value}
            onKeyDown={closeKeyboardOnEnter}
            onCompositionStart={() => isComposing.value = true}
            onCompositionEnd={() => isComposing.value = false}
          />
        </label>
        {(computer.identity.isSelfSigned || isUntrusted.value) && <SelfSignedNote />}
        <SessionList query={query} searchesInside={searchesInside} />
        {searchesInside && <SearchResults key={query} query={query} isComposing={isComposing.value} />}
      </div>
      {route.value.sheet === "new" && <NewSession />}
      {route.value.sheet === "settings" && <SettingsSheet />}
    </nav>
  );
}

function SelfSignedNote() {
  const isRead = useSignal(readLocal("readSelfSigned") !== undefined);
  function dismiss() {
    writeLocal("readSelfSigned", "");
    isRead.value = true;
  }
  return isRead.value ? null : (
    <div class="note warning">
      <p>
        <TextWithCode text={t.pair.selfSigned} />
      </p>
      <Button class="small" onClick={dismiss}>{t.close}</Button>
    </div>
  );
}
