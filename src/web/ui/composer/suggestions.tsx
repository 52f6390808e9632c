// The menu above the message box. `/` lists commands and skills, and `@` files and sessions. A choice only fills in
// text, so that nothing runs until Send.
import { useSignal } from "@preact/signals";
import { FileText, Folder, type IconNode, MessageSquare, Sparkles, SquareSlash } from "lucide";
import { useEffect, useRef, useState } from "preact/hooks";
import { mentionOf, type MenuQuery } from "../../state/typed_text.ts";
import { t } from "../../text/text.ts";
import { ItemContent } from "../action_item.tsx";
import { useComputer } from "../computer_context.ts";
import { Spinner } from "../controls.tsx";
import { ReadError } from "../errors.tsx";
import { useCachedReply } from "../hooks.ts";

/** Each query is a round trip and a search of the project's files, so one is not made at each key. */
const TYPING_PAUSE_MS = 150;

interface Suggestion {
  icon: IconNode;
  name: string;
  detail?: string | undefined;
  /** What takes the place of the query. */
  text: string;
}

interface Found {
  /** Undefined until the first reply. */
  items: Suggestion[] | undefined;
  error: unknown;
  /** The items are for an earlier query. One can still be tapped, but no key picks it unseen. */
  isStale?: boolean;
}

interface Options {
  sessionId: string;
  typed: MenuQuery | undefined;
  onChoose(text: string): void;
}

/** `onKeyDown` is for the message box, and tells whether the menu has used the key. */
export function useSuggestions({ sessionId, typed, onChoose }: Options) {
  const commands = useCommands(sessionId, typed?.menu === "commands" ? typed.query : undefined);
  const mentions = useMentions(sessionId, typed?.menu === "mentions" ? typed.query : undefined);
  const [active, closedAt] = [useSignal(0), useSignal<string | undefined>(undefined)];
  const key = JSON.stringify(typed);
  useEffect(() => void (active.value = 0), [key]);
  const found = closedAt.value === key ? undefined : commands ?? mentions;
  const items = found?.items ?? [];

  function onKeyDown({ key: pressed }: KeyboardEvent): boolean {
    const item = items[active.peek()];
    if (!item || found?.isStale) return false;
    if (pressed === "Escape") closedAt.value = key;
    else if (pressed === "ArrowDown") active.value = (active.peek() + 1) % items.length;
    else if (pressed === "ArrowUp") active.value = (active.peek() + items.length - 1) % items.length;
    // Enter after a name that is typed in full sends it.
    else if (pressed === "Tab" || (pressed === "Enter" && item.text.slice(1).trim() !== typed?.query)) {
      onChoose(item.text);
    } else return false;
    return true;
  }

  const label = commands ? t.commands.menu : t.commands.mentions;
  const menu = found && <Menu {...found} label={label} active={active.value} onChoose={onChoose} />;
  return { menu, onKeyDown };
}

function Menu({ items, error, label, active, onChoose }: Found & Pick<Options, "onChoose"> & {
  label: string;
  active: number;
}) {
  const list = useRef<HTMLUListElement>(null);
  useEffect(() => list.current?.children[active]?.scrollIntoView({ block: "nearest" }), [active]);
  if (!items) {
    return error ? <ReadError error={error} /> : (
      <div class="note">
        <Spinner />
      </div>
    );
  }
  if (items.length === 0) return null;
  return (
    // The message box keeps the focus, and so the keyboard stays up.
    <ul ref={list} class="group suggestions" aria-label={label} onMouseDown={(event) => event.preventDefault()}>
      {items.map(({ text, ...content }, at) => (
        <li key={text}>
          <button type="button" class="item" aria-current={at === active} onClick={() => onChoose(text)}>
            <ItemContent {...content} />
          </button>
        </li>
      ))}
    </ul>
  );
}

function useCommands(sessionId: string, query: string | undefined): Found | undefined {
  const capabilities = useComputer().welcome.value?.capabilities;
  const isOpen = query !== undefined;
  const options = (isServed?: boolean) => ({ isEnabled: Boolean(isServed) && isOpen });
  // The line of modes has read the commands already, so those show at once.
  const commands = useCachedReply("c2s.session.commands", { sessionId }, options(capabilities?.commands));
  const skills = useCachedReply("c2s.session.skills", { sessionId }, options(capabilities?.skills));
  if (!isOpen || !capabilities?.commands) return undefined;
  const all = commands.reply && [
    ...commands.reply.commands.map(({ name, description, input }) => ({
      icon: SquareSlash,
      name: `/${name} ${input?.hint ?? ""}`.trim(),
      detail: t.commands.descriptions[name] ?? description,
      text: `/${name} `,
    })),
    ...(skills.reply?.skills ?? []).map(({ name, description }) => ({
      icon: Sparkles,
      name: `/${name}`,
      detail: `${t.commands.skill} · ${description}`,
      text: `/${name} `,
    })),
  ];
  // A name that starts with the query comes before one that has it, and that before a description that has it.
  const placeOf = ({ text, detail }: Suggestion) => `${text}${detail}`.toLowerCase().indexOf(query);
  const items = all?.filter((item) => placeOf(item) >= 0).sort((a, b) => placeOf(a) - placeOf(b));
  return { items, error: commands.error };
}

function useMentions(sessionId: string, typed: string | undefined): Found | undefined {
  const isOpen = Boolean(useComputer().welcome.value?.capabilities.references) && typed !== undefined;
  const [query, setQuery] = useState("");
  useEffect(() => {
    const timer = setTimeout(() => setQuery(typed ?? ""), typed ? TYPING_PAUSE_MS : 0);
    return () => clearTimeout(timer);
  }, [typed]);
  const { reply, error } = useCachedReply("c2s.session.references", { sessionId, query }, { isEnabled: isOpen });
  // The last list stays until the next has come, so that the menu does not blink at each key.
  const shown = useRef(reply);
  shown.current = isOpen && !error ? reply ?? shown.current : reply;
  if (!isOpen) return undefined;
  const items = shown.current && [
    ...shown.current.files.items.map((file) => ({
      icon: file.kind === "file" ? FileText : Folder,
      name: file.path.split("/").findLast(Boolean) ?? "",
      detail: /\/./.test(file.path) ? file.path : undefined,
      text: mentionOf(file),
    })),
    ...shown.current.sessions.items.map(({ label, mention }) => ({
      icon: MessageSquare,
      name: label,
      text: `${mention} `,
    })),
  ];
  return { items, error, isStale: shown.current?.query !== typed };
}
