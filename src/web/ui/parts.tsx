// The small pieces that every screen uses.
import { useSignal } from "@preact/signals";
import { type IconNode, X } from "lucide";
import { type ComponentChildren, createContext, h } from "preact";
import { useContext, useEffect, useId, useLayoutEffect, useRef } from "preact/hooks";
import { RequestError } from "../client/link.ts";
import type { Remote } from "../state/remote.ts";
import { t } from "../text/text.ts";

export const RemoteContext = createContext<Remote | undefined>(undefined);

export function useRemote(): Remote {
  return useContext(RemoteContext) as Remote;
}

export function Icon({ of, label }: { of: IconNode; label?: string }) {
  return (
    <svg class="icon" viewBox="0 0 24 24" {...label ? { role: "img", "aria-label": label } : { "aria-hidden": true }}>
      {of.map(([tag, attributes]) =>
        h(tag, attributes)
      )}
    </svg>
  );
}

export function IconButton(
  props: { icon: IconNode; label: string; class?: string; disabled?: boolean; onClick(): void },
) {
  const { icon, label, class: kind = "", disabled = false, onClick } = props;
  return (
    <button
      type="button"
      class={`round ${kind}`}
      aria-label={label}
      title={label}
      disabled={disabled}
      onClick={onClick}
    >
      <Icon of={icon} />
    </button>
  );
}

export function Spinner({ label = t.loading }: { label?: string }) {
  return <span class="spinner" role="img" aria-label={label} />;
}

/** One of the app's own texts, in which backticks mark a command. */
export function Phrase({ text }: { text: string }) {
  return <>{text.split("`").map((part, at) => at % 2 ? <code key={at}>{part}</code> : part)}</>;
}

/** Shows the characters that would hide a part of the text, pass for a space, or make it read in another order than it runs. */
export function Literal({ text }: { text: string }) {
  const name = (letter: string) => `U+${letter.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}`;
  const parts = text.split(/((?![\n\t ])[\p{Cc}\p{Cf}\p{Z}\p{Default_Ignorable_Code_Point}])/u);
  return <>{parts.map((part, at) => at % 2 ? <mark key={at}>{name(part)}</mark> : part)}</>;
}

export function causeOf(error: unknown): string {
  if (error instanceof RequestError && (error.code === "lost" || error.code === "offline")) return t[error.code];
  return error instanceof Error ? error.message : String(error);
}

export function Fault({ error }: { error: unknown }) {
  return error
    ? (
      <p class="fault" role="alert">
        <Phrase text={causeOf(error)} />
      </p>
    )
    : null;
}

/** Runs one thing at a time, and keeps its failure. */
export function useAction() {
  const [isBusy, error] = [useSignal(false), useSignal<unknown>(undefined)];
  async function run(work: () => Promise<unknown>): Promise<void> {
    if (isBusy.peek()) return;
    [isBusy.value, error.value] = [true, undefined];
    await work().catch((cause) => error.value = cause);
    isBusy.value = false;
  }
  return { isBusy: isBusy.value, error: error.value, run };
}

/** The `ref` of a text area that is as high as its text. */
export function useGrowingBox(text: string) {
  const ref = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => {
    const box = ref.current;
    if (!box) return;
    box.style.height = "";
    box.style.height = `${box.scrollHeight + box.offsetHeight - box.clientHeight}px`;
  }, [text]);
  return ref;
}

/** The reply to a request that only reads. It is made again when the link is back. */
export function useReply<Reply>(type: string, payload: object = {}) {
  const { link } = useRemote();
  const [reply, error] = [useSignal<Reply | undefined>(undefined), useSignal<unknown>(undefined)];
  useEffect(() => {
    let isWanted = true;
    error.value = undefined;
    link.request<Reply>(type, payload)
      .then((value) => isWanted && (reply.value = value), (cause) => isWanted && (error.value = cause));
    return () => void (isWanted = false);
  }, [JSON.stringify(payload), link.status.value === "online", link.isHostDown.value]);
  return { reply, error: error.value };
}

export function Sheet({ title, onClose, children }: { title: string; onClose(): void; children: ComponentChildren }) {
  const [dialog, id] = [useRef<HTMLDialogElement>(null), useId()];
  const close = () => dialog.current?.close();
  useEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog
      ref={dialog}
      aria-labelledby={id}
      onClose={onClose}
      onClick={({ target }) => target === dialog.current && close()}
    >
      <div class="sheet">
        <header>
          <h2 id={id} tabIndex={-1} autofocus>{title}</h2>
          <IconButton icon={X} label={t.close} onClick={close} />
        </header>
        <div class="scroll">{children}</div>
      </div>
    </dialog>
  );
}

/** A button that asks once more. */
export function Confirm(
  { label, question, onConfirm }: { label: string; question: string; onConfirm(): Promise<unknown> },
) {
  const [isAsking, { isBusy, error, run }] = [useSignal(false), useAction()];
  return (
    <div class="confirm">
      {isAsking.value && <p role="alert">{question}</p>}
      <Fault error={error} />
      <div class="actions">
        <button
          type="button"
          class={isAsking.value ? "button" : "button risky"}
          onClick={() => isAsking.value = !isAsking.value}
        >
          {isAsking.value ? t.cancel : label}
        </button>
        {isAsking.value && (
          <button type="button" class="button danger" disabled={isBusy} onClick={() => run(onConfirm)}>{label}</button>
        )}
      </div>
    </div>
  );
}
