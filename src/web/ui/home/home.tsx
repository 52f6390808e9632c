// The home screen: the list of sessions, a search in their names and conversations, and the ways to the scheduled
// tasks, the archive, the settings and a new session.
import { useSignal } from "@preact/signals";
import { Archive, CalendarClock, Search, Settings, SquarePen } from "lucide";
import { MAX_SEARCH_LENGTH } from "../../../protocol/constants.ts";
import { computerOf, shownComputers } from "../../state/account.ts";
import type { Computer } from "../../state/computer.ts";
import { go, openSheet, route, schedulesHash } from "../../state/route.ts";
import { readLocal, writeLocal } from "../../state/storage.ts";
import { isUntrusted } from "../../state/workers.ts";
import { t } from "../../text/text.ts";
import { EachComputer } from "../computers/each_computer.tsx";
import { ComputerFilter } from "../computers/picker.tsx";
import { firstChoice } from "../computers/use_choice.ts";
import { Button, Icon, IconButton } from "../controls.tsx";
import { TextWithCode } from "../inline_text.tsx";
import { mustInstallOnIos } from "../install.tsx";
import { closeKeyboardOnEnter } from "../keyboard.ts";
import { secondary } from "../secondary.tsx";
import { SharedNote } from "../shared.tsx";
import { SessionList } from "./session_list.tsx";

const NewSession = secondary("NewSession");
const SearchResults = secondary("SearchResults");
const SettingsSheet = secondary("SettingsSheet");

const reads = (computer: Computer) => computer.can("sessions.read");
const hasSchedules = (computer: Computer) => reads(computer) && Boolean(computer.welcome.value?.capabilities.schedules);

export function Home() {
  const shown = shownComputers.value;
  const [typed, isComposing] = [useSignal(""), useSignal(false)];
  const query = typed.value.trim();
  const searched = query ? shown.filter((it) => reads(it) && it.welcome.value?.capabilities.search) : [];
  return (
    <nav class="pane home" aria-label={t.sessions}>
      <header class="bar">
        <h1>{t.sessions}</h1>
        {shown.some(hasSchedules) && (
          <IconButton
            icon={CalendarClock}
            label={t.schedules.title}
            isHarmless
            onClick={() => go(schedulesHash(), firstChoice(hasSchedules).id)}
          />
        )}
        {shown.some(reads) && (
          <IconButton
            icon={Archive}
            label={t.archiveList.title}
            isHarmless
            onClick={() => go("#archive", firstChoice(reads).id)}
          />
        )}
        <IconButton icon={Settings} label={t.settings} isHarmless onClick={() => openSheet("settings")} />
        {shown.some((computer) => computer.can("sessions.manage")) && (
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
        <ComputerFilter />
        <SharedNote />
        {computerOf("")?.identity.isSelfSigned || isUntrusted.value
          ? <NoteUntilRead key="readSelfSigned" name="readSelfSigned" text={t.pair.selfSigned} />
          : mustInstallOnIos && <NoteUntilRead name="read install" text={t.install.ios} />}
        <SessionList query={query} searchesInside={searched.length > 0} />
        <EachComputer of={searched}>
          <SearchResults key={query} query={query} isComposing={isComposing.value} />
        </EachComputer>
      </div>
      {route.value.sheet === "new" && <NewSession />}
      {route.value.sheet === "settings" && <SettingsSheet />}
    </nav>
  );
}

/** `name` is the key in localStorage that says that it has been closed. */
function NoteUntilRead({ name, text }: { name: string; text: string }) {
  const isRead = useSignal(readLocal(name) !== undefined);
  function dismiss() {
    writeLocal(name, "");
    isRead.value = true;
  }
  return isRead.value ? null : (
    <div class="note warning">
      <p>
        <TextWithCode text={text} />
      </p>
      <Button class="small" onClick={dismiss}>{t.close}</Button>
    </div>
  );
}
