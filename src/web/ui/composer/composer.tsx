// The message box, with its attachments, its menus, the session's modes, the queue, Stop and Send.
import { useSignal } from "@preact/signals";
import { ArrowUp, Plus, Square, X } from "lucide";
import { useLayoutEffect, useRef } from "preact/hooks";
import { MAX_ATTACHMENTS } from "../../../protocol/constants.ts";
import type { SessionSummary } from "../../../protocol/objects.ts";
import type { Conversation } from "../../state/conversation.ts";
import { attach, FileError, type Prepared } from "../../state/files.ts";
import { openSheet } from "../../state/route.ts";
import type { Shared } from "../../state/shared.ts";
import { menuQueryIn } from "../../state/typed_text.ts";
import { replyTexts } from "../../text/reply_texts.ts";
import { t } from "../../text/text.ts";
import { useComputer } from "../computer_context.ts";
import { Question } from "../confirm_button.tsx";
import { IconButton } from "../controls.tsx";
import { ErrorMessage, LacksScope } from "../errors.tsx";
import { useAction, useAutoHeight } from "../hooks.ts";
import { ModeBar } from "../modes/mode_bar.tsx";
import { Queue, RemovedPrompts } from "../queue.tsx";
import { Chip } from "../rows.tsx";
import { SharedNote } from "../shared.tsx";
import { type Intent, intentOf } from "./intent.ts";
import { useSuggestions } from "./suggestions.tsx";

/**
 * Enter also confirms a character in an input method, and must not send then. Safari ends the composition before that
 * keydown, so `isComposing` is false, and only this key code marks it.
 */
const IME_KEY_CODE = 229;

interface Props {
  conversation: Conversation;
  /** Unset for a subagent, and until the list has come. */
  session: SessionSummary | undefined;
  isSubagent: boolean;
  isRunning: boolean;
}

export function Composer({ conversation, session, isSubagent, isRunning }: Props) {
  const computer = useComputer();
  const { sessionId } = conversation;
  const draft = computer.drafts.of(sessionId);
  const [text, files] = [draft.text.value, draft.files.value];
  const [box, picker] = [useAutoHeight(text), useRef<HTMLInputElement>(null)];
  const { isBusy, error, run } = useAction();
  // Stop must work while Send still waits for the bridge.
  const stopping = useAction();
  const added = useSignal<(Prepared & { name: string })[]>([]);
  const isOnline = computer.isOnline.value;
  // A compaction is no turn, and cannot be stopped, but a prompt waits for it too.
  const mustWait = isRunning || Boolean(session?.compacting);
  const hasContent = Boolean(text.trim() || files.length);
  const canSend = isOnline && !isBusy && hasContent && conversation.hasTail.value;

  /** What Send would do, while it waits to be confirmed. It holds only for the text that it was worked out from. */
  const asked = useSignal<{ typed: string; intent: Intent } | undefined>(undefined);
  const unconfirmed = asked.value?.typed === text ? asked.value.intent : undefined;
  const [caret, movesCaret] = [useSignal(0), useRef(false)];
  const typed = isSubagent || unconfirmed ? undefined : menuQueryIn(text.slice(0, caret.value));
  const suggestions = useSuggestions({ sessionId, typed, onChoose: complete });
  useLayoutEffect(() => {
    if (movesCaret.current) box.current?.setSelectionRange(caret.peek(), caret.peek());
    movesCaret.current = false;
  });

  function complete(choice: string) {
    const before = text.slice(0, typed?.start) + choice;
    draft.setText(before + text.slice(caret.peek()).replace(/^ /, choice.endsWith(" ") ? "" : " "));
    [caret.value, movesCaret.current] = [before.length, true];
    box.current?.focus();
  }

  function onEdit({ currentTarget }: { currentTarget: HTMLTextAreaElement }) {
    if (currentTarget.value !== draft.text.peek()) draft.setText(currentTarget.value);
    caret.value = currentTarget.selectionStart;
  }

  async function send() {
    const intent = await intentOf(computer, { sessionId, text, hasFiles: files.length > 0, isSubagent });
    // Finding out what a command is takes a round trip, in which the person may have thought better of it.
    if (!draft.text.peek().startsWith(text)) return;
    if (intent.question) asked.value = { typed: text, intent };
    else await carryOut(intent);
  }

  async function carryOut({ kind, text: sent }: Intent) {
    asked.value = undefined;
    const how = kind === "command" ? { isCommand: true } : { mode: mustWait ? "queue" as const : undefined };
    if (kind === "export") openSheet("export");
    else await computer.outgoing.add({ ...conversation.end, text: sent, files, ...how });
    // Whatever was typed meanwhile stays.
    draft.setText(draft.text.peek().replace(text, ""));
    await draft.setFiles([]);
  }

  async function add(picked: File[], onAdded?: (file: File) => void) {
    const causes = [];
    for (const [at, file] of picked.entries()) {
      try {
        const room = MAX_ATTACHMENTS - draft.files.peek().length;
        if (room <= 0) throw new FileError("tooMany", file.name);
        // A long image leaves one place for each file that was picked after it.
        const prepared = await attach(file, Math.max(1, room - (picked.length - at - 1)));
        added.value = [...added.peek().filter(isAttached), { ...prepared, name: file.name }];
        await draft.setFiles([...draft.files.peek(), ...prepared.parts]);
        onAdded?.(file);
      } catch (error) {
        causes.push(`${file.name}: ${error instanceof FileError ? t.file[error.reason] : error}`);
      }
    }
    if (causes.length > 0) throw new Error(causes.join("\n"));
  }

  async function addShared(shared: Shared): Promise<File[]> {
    draft.setText([draft.text.peek(), shared.text].filter(Boolean).join("\n\n"));
    const left = new Set(shared.files);
    await run(() => add(shared.files, (file) => left.delete(file)));
    return [...left];
  }

  function isAttached({ parts }: Prepared): boolean {
    return parts.some((part) => draft.files.peek().includes(part));
  }

  function onKeyDown(event: KeyboardEvent) {
    if (event.isComposing || event.keyCode === IME_KEY_CODE || event.shiftKey) return;
    if (suggestions.onKeyDown(event)) return event.preventDefault();
    if (event.key !== "Enter") return;
    // A phone's keyboard has no other way to a new line.
    if (matchMedia("(pointer: coarse)").matches && !event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    if (canSend) run(send);
  }

  function onPaste({ clipboardData }: ClipboardEvent) {
    // Text that is copied from a document often brings a picture of itself.
    const pasted = clipboardData?.types.includes("text/plain") ? [] : [...clipboardData?.files ?? []];
    if (pasted.length > 0) run(() => add(pasted));
  }

  function onPick({ currentTarget }: { currentTarget: HTMLInputElement }) {
    const picked = [...currentTarget.files ?? []];
    run(() => add(picked).finally(() => currentTarget.value = ""));
  }

  // Stop is beside Send rather than in its place, so that a double tap on Send cannot stop the turn.
  const stop = isRunning && computer.can("sessions.manage") && (
    <IconButton
      icon={Square}
      class="stop"
      label={t.stop}
      disabled={!isOnline}
      onClick={() => stopping.run(() => computer.client.request("c2s.session.cancel", { sessionId }))}
    />
  );
  if (computer.lacks("prompt.send")) {
    return (
      <footer class="composer">
        <ErrorMessage error={stopping.error ?? error} />
        {session && <ModeBar session={session} />}
        <div class="inline">
          <div class="grow">
            <LacksScope scope="prompt.send" />
          </div>
          {stop}
        </div>
      </footer>
    );
  }
  return (
    <footer class="composer">
      <SharedNote isBusy={isBusy} onAdd={addShared} />
      <RemovedPrompts sessionId={sessionId} />
      <Queue conversation={conversation} isRunning={mustWait} />
      <ErrorMessage error={stopping.error ?? error} />
      {added.value.filter(isAttached).map((file, at) => <ImageNote key={at} {...file} />)}
      {files.length > 0 && (
        <ul class="attached">
          {files.map((file, at) => (
            <li key={at}>
              {"data" in file
                ? <img src={`data:${file.mediaType};base64,${file.data}`} alt={file.name} />
                : <Chip name={file.name} />}
              <IconButton icon={X} label={t.remove(file.name)} onClick={() => draft.setFiles(files.toSpliced(at, 1))} />
            </li>
          ))}
        </ul>
      )}
      {unconfirmed?.question && (
        <Question
          {...unconfirmed.question}
          disabled={!canSend}
          onYes={() => run(() => carryOut(unconfirmed))}
          onNo={() => asked.value = undefined}
        />
      )}
      {suggestions.menu}
      {session && <ModeBar session={session} />}
      <div class="entry">
        <input ref={picker} type="file" multiple hidden onChange={onPick} />
        <IconButton icon={Plus} label={t.attach} disabled={isBusy} isHarmless onClick={() => picker.current?.click()} />
        <textarea
          ref={box}
          rows={1}
          aria-label={t.message}
          placeholder={t.message}
          value={text}
          onInput={onEdit}
          onClick={onEdit}
          onKeyUp={onEdit}
          onKeyDown={onKeyDown}
          onPaste={onPaste}
        />
        {stop}
        <IconButton
          icon={ArrowUp}
          class="primary"
          label={isRunning ? t.queue.send : t.send}
          disabled={!canSend}
          onClick={() => run(send)}
        />
      </div>
    </footer>
  );
}

/** Says what was done to an image to make it fit, if the person would not expect it. */
function ImageNote({ name, parts, loss }: Prepared & { name: string }) {
  const texts = replyTexts();
  if (loss) return <p class="note warning" role="alert">{name}: {texts[loss.kind](loss.percent)}</p>;
  return parts.length > 1 ? <p class="note" role="status">{name}: {texts.sliced(parts.length)}</p> : null;
}
