// A button for an action that is hard to undo. The first tap shows a question, and a second button then confirms.
import { useSignal } from "@preact/signals";
import { t } from "../text/text.ts";
import { Button } from "./controls.tsx";
import { ErrorMessage } from "./errors.tsx";
import { useAction } from "./hooks.ts";
import { TextWithCode } from "./inline_text.tsx";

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
