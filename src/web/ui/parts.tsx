// The small pieces that every screen uses.
import { useSignal } from "@preact/signals";
import type { IconNode } from "lucide";
import { type ComponentChildren, createContext, h } from "preact";
import { useContext, useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { RequestError } from "../../client/errors.ts";
import type { ErrorCode } from "../../protocol/constants.ts";
import type { ReplyPayload, RequestPayload, RequestType } from "../../protocol/requests.ts";
import { messageOf } from "../../runtime/text.ts";
import type { Computer } from "../state/computer.ts";
import { t } from "../text/text.ts";
import { guard } from "./tap_guard.ts";

export const ComputerContext = createContext<Computer | undefined>(undefined);

export function useComputer(): Computer {
  return useContext(ComputerContext) as Computer;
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

interface ButtonProps {
  class?: string;
  disabled?: boolean;
  /** For a button that only leads somewhere. Any other ignores a tap that may have been meant for something else. */
  isHarmless?: boolean;
  onClick(): void;
}

export function Button(props: ButtonProps & { children: ComponentChildren }) {
  const { class: kind = "", isHarmless, ...rest } = props;
  return <button type="button" ref={isHarmless ? null : guard} class={`button ${kind}`} {...rest} />;
}

export function IconButton(props: ButtonProps & { icon: IconNode; label: string }) {
  const { class: kind = "", isHarmless, icon, label, ...rest } = props;
  return (
    <button
      type="button"
      ref={isHarmless ? null : guard}
      class={`round ${kind}`}
      aria-label={label}
      title={label}
      {...rest}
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

/** The bridge's messages are in English. In another language its code is put into words, and the message folded away. */
export function Refusal({ code, message }: { code: string | undefined; message: string | undefined }) {
  const inWords = t.refusals?.[code as ErrorCode];
  if (!inWords) return <>{message}</>;
  return (
    <>
      {inWords}
      {message && (
        <details class="original">
          <summary>{t.original}</summary>
          <p lang="en">{message}</p>
        </details>
      )}
    </>
  );
}

export function Fault({ error }: { error: unknown }) {
  if (!error) return null;
  const { code, message } = error instanceof RequestError ? error : { code: undefined, message: messageOf(error) };
  return (
    <div class="fault" role="alert">
      {code === "lost" || code === "offline"
        ? t[code]
        : code
        ? <Refusal code={code} message={message} />
        : <Phrase text={message} />}
    </div>
  );
}

/** Why a device that was paired without a scope cannot do something, and what changes that. */
export function LacksScope({ scope }: { scope: keyof typeof t.lacks }) {
  return (
    <p class="note">
      {t.lacks[scope]} <Phrase text={t.grant(scope)} />
    </p>
  );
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
    // The margin keeps the box's room while it is measured, or the transcript would scroll to fill that.
    Object.assign(box.style, { marginBottom: `${box.offsetHeight}px`, height: "" });
    Object.assign(box.style, {
      height: `${box.scrollHeight + box.offsetHeight - box.clientHeight}px`,
      marginBottom: "",
    });
  }, [text]);
  return ref;
}

/** The reply to a request that only reads. It is made again when the link is back. */
export function useReply<T extends RequestType>(type: T, payload: RequestPayload<T>) {
  const { client, isOnline } = useComputer();
  const [reply, error] = [useSignal<ReplyPayload<T> | undefined>(undefined), useSignal<unknown>(undefined)];
  useEffect(() => {
    let isWanted = true;
    error.value = undefined;
    client.request(type, payload)
      .then((value) => isWanted && (reply.value = value), (cause) => isWanted && (error.value = cause));
    return () => void (isWanted = false);
  }, [JSON.stringify(payload), isOnline.value]);
  return { reply, error: error.value };
}

/** A button that asks once more. */
export function Confirm(
  { label, question, onConfirm }: { label: string; question: string; onConfirm(): Promise<unknown> },
) {
  const [isAsking, { isBusy, error, run }] = [useSignal(false), useAction()];
  return (
    <div class="confirm">
      {isAsking.value && (
        <p role="alert">
          <Phrase text={question} />
        </p>
      )}
      <Fault error={error} />
      <div class="actions">
        <Button class={isAsking.value ? "" : "risky"} onClick={() => isAsking.value = !isAsking.value}>
          {isAsking.value ? t.cancel : label}
        </Button>
        {isAsking.value && <Button class="danger" disabled={isBusy} onClick={() => run(onConfirm)}>{label}</Button>}
      </div>
    </div>
  );
}
