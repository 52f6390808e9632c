// Asks before an action that is hard to undo.
import { useSignal } from "@preact/signals";
import { t } from "../text/text.ts";
import { Button } from "./controls.tsx";
import { ErrorMessage } from "./errors.tsx";
import { useAction } from "./hooks.ts";
import { TextWithCode } from "./inline_text.tsx";

/** The first tap shows the question, and a second button then confirms. */
export function ConfirmButton(
  { label, question, onConfirm }: { label: string; question: string; onConfirm(): Promise<unknown> },
) {
  const [isAsking, { isBusy, error, run }] = [useSignal(false), useAction()];
  return (
    <div class="confirm">
      {isAsking.value && (
        <p role="alert">
          <TextWithCode text={question} />
        </p>
      )}
      <ErrorMessage error={error} />
      <div class="actions">
        <Button class={isAsking.value ? "" : "risky"} onClick={() => isAsking.value = !isAsking.value}>
          {isAsking.value ? t.cancel : label}
        </Button>
        {isAsking.value && <Button class="danger" disabled={isBusy} onClick={() => run(onConfirm)}>{label}</Button>}
      </div>
    </div>
  );
}

interface QuestionProps {
  text: string;
  yes: string;
  isRisky: boolean;
  disabled: boolean;
  onYes(): void;
  onNo(): void;
}

/** For a question that something other than a button of its own has raised. */
export function Question({ text, yes, isRisky, disabled, onYes, onNo }: QuestionProps) {
  return (
    <div class="confirm">
      <p role="alert">
        <TextWithCode text={text} />
      </p>
      <div class="actions">
        <Button onClick={onNo}>{t.cancel}</Button>
        <Button class={isRisky ? "danger" : "primary"} disabled={disabled} onClick={onYes}>{yes}</Button>
      </div>
    </div>
  );
}
