// Shows why a turn stands still while DSH waits to ask the model again, and for how long.
import type { Retry } from "../../protocol/objects.ts";
import { translated } from "../text/notices.ts";
import { language, t } from "../text/text.ts";
import { useNow } from "./hooks.ts";

export function Retrying({ retry: { attempt, maxAttempts, at, cause } }: { retry: Retry }) {
  const now = useNow();
  const count = maxAttempts ? `${attempt}/${maxAttempts}` : String(attempt);
  return (
    <p class="note warning retrying">
      <strong>{t.retrying(count, Math.ceil((at - now) / 1000))}</strong>
      {translated(cause, language.peek())}
    </p>
  );
}
