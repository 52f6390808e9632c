// Shows why a turn stands still while DSH waits to ask the model again, and for how long.
import { useSignal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import type { Retry } from "../../protocol/objects.ts";
import { translated } from "../text/notices.ts";
import { language, t } from "../text/text.ts";
import { useComputer } from "./computer_context.ts";

const TICK_MS = 500;

export function Retrying({ retry: { attempt, maxAttempts, at, cause } }: { retry: Retry }) {
  const { client } = useComputer();
  const now = useSignal(client.now());
  useEffect(() => {
    const timer = setInterval(() => now.value = client.now(), TICK_MS);
    return () => clearInterval(timer);
  }, []);
  const count = maxAttempts ? `${attempt}/${maxAttempts}` : String(attempt);
  return (
    <p class="note warning retrying">
      <strong>{t.retrying(count, Math.ceil((at - now.value) / 1000))}</strong>
      {translated(cause, language.peek())}
    </p>
  );
}
