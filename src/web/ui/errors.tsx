// Tells the person why something failed, or why this device may not do it.
import { RequestError } from "../../client/errors.ts";
import { isAuditRefusal } from "../../protocol/audit_refusals.ts";
import type { ErrorCode } from "../../protocol/constants.ts";
import type { ProjectRefusal } from "../../protocol/project.ts";
import { messageOf } from "../../runtime/text.ts";
import { t } from "../text/text.ts";
import { Button } from "./controls.tsx";
import { TextWithCode } from "./inline_text.tsx";

/**
 * The bridge's error messages are in English. In another language this shows the meaning of the error's code, with the
 * English message folded away.
 */
export function BridgeError({ code, message }: { code: string | undefined; message: string | undefined }) {
  const translation = isAuditRefusal(message)
    ? t.auditRefusals?.[message]
    : t.projectRefusals?.[message as ProjectRefusal];
  if (typeof translation === "string") return <>{translation}</>;
  const inWords = t.errorCodes?.[code as ErrorCode];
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

export function ErrorMessage({ error }: { error: unknown }) {
  if (!error) return null;
  const { code, message } = error instanceof RequestError ? error : { code: undefined, message: messageOf(error) };
  return (
    <div class="fault" role="alert">
      {code === "lost" || code === "offline"
        ? t[code]
        : code
        ? <BridgeError code={code} message={message} />
        : <TextWithCode text={message} />}
    </div>
  );
}

/** Why something could not be read. Reading changes nothing, so a lost reply needs no warning. */
export function ReadError({ error, onRetry }: { error: unknown; onRetry?: () => void }) {
  const { code, message } = error instanceof RequestError ? error : { code: undefined, message: messageOf(error) };
  const isOffline = code === "lost" || code === "offline";
  return (
    <div class="note warning" role="alert">
      {isOffline ? t.loadsWhenOnline : <BridgeError code={code} message={message} />}
      {onRetry && (code === "E_INTERNAL" || code === "E_BUSY") && (
        <Button class="small" isHarmless onClick={onRetry}>{t.retry}</Button>
      )}
    </div>
  );
}

/** Why a device that was paired without a scope cannot do something, and what changes that. */
export function LacksScope({ scope }: { scope: keyof typeof t.lacks }) {
  return (
    <p class="note">
      {t.lacks[scope]} <TextWithCode text={t.grant(scope)} />
    </p>
  );
}
