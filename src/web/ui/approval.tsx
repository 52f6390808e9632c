// The body of an approval card: what the tool call would do, in words, with Allow and Deny. An argument with no known
// meaning is shown as it is, so that nothing is hidden.
import type { ComponentChildren } from "preact";
import type { ArgumentRole, PendingApproval } from "../../protocol/objects.ts";
import type { Decision } from "../state/answers.ts";
import { t } from "../text/text.ts";
import { Button } from "./controls.tsx";
import { Diff, Patch } from "./diff.tsx";
import { EscapedText } from "./inline_text.tsx";

interface Props {
  card: PendingApproval;
  isLocked: boolean;
  respond(reply: { decision: Decision }): void;
}

export function Approval({ card, isLocked, respond }: Props) {
  return (
    <>
      <Call card={card} />
      {card.truncated && <p class="note warning">{t.truncatedRequest}</p>}
      {card.toolArguments === undefined && <p class="note warning">{t.unknownCall}</p>}
      <div class="actions">
        <Button disabled={isLocked} onClick={() => respond({ decision: "deny" })}>{t.deny}</Button>
        <Button
          class={card.riskLevel === "destructive" ? "danger" : "primary"}
          disabled={isLocked}
          onClick={() => respond({ decision: "allow" })}
        >
          {t.allow}
        </Button>
      </div>
    </>
  );
}

function Call({ card: { toolName, summary, toolArguments, details } }: { card: PendingApproval }) {
  const fields = fieldsOf(toolArguments);
  const remaining = new Map(Object.entries(fields ?? {}));
  /**
   * Returns the argument with that role, if it has the expected type, and takes it out of those that are listed raw.
   */
  function take<T>(role: ArgumentRole, isUsable: (value: unknown) => value is T): T | undefined {
    const [name, value] = [...remaining].find(([name, value]) => details?.roles[name] === role && isUsable(value)) ??
      [];
    if (name !== undefined) remaining.delete(name);
    return value as T | undefined;
  }
  const text = (role: ArgumentRole) => take(role, (value) => typeof value === "string");
  const flag = (role: ArgumentRole) => take(role, (value) => typeof value === "boolean");
  const number = (role: ArgumentRole) => take(role, (value) => typeof value === "number");

  const [command, patch, path] = [text("command"), text("patch"), text("path")];
  const code = command === undefined ? text("code") : undefined;
  // Some editor tools take a verb, such as "create", and ignore the arguments of their other verbs.
  const verb = take("operation", (value): value is string => EDITOR_VERBS.includes(value as string));
  const allowsVerb = (wanted: string) => path !== undefined && (verb ?? wanted) === wanted;
  const content = allowsVerb("create") ? text("content") : undefined;
  const insertLine = allowsVerb("insert") ? number("insertLine") : undefined;
  const oldText = allowsVerb("str_replace") ? text("oldText") : undefined;
  const isEdit = oldText !== undefined || insertLine !== undefined;
  const newText = isEdit ? text("newText") ?? "" : undefined;
  const isEverywhere = isEdit && flag("replaceAll");

  const { call: words } = t;
  const [heading, subject] = command !== undefined
    ? [words.command, command]
    : code !== undefined
    ? [words.code, code]
    : content !== undefined
    ? [details?.currentText === undefined ? words.write : words.overwrite, path]
    : isEdit
    ? [insertLine !== undefined ? words.insert(insertLine) : isEverywhere ? words.editAll : words.edit, path]
    : patch !== undefined
    ? [words.patch, undefined]
    : [words.other, fields ? undefined : toolArguments ?? summary];
  const isRun = command !== undefined || code !== undefined;
  const folder = details?.folder && (text("folder"), details.folder);
  const sandbox = take(
    "sandbox",
    (value): value is keyof typeof words.sandbox => Object.hasOwn(words.sandbox, String(value)),
  );
  const [timeoutMs, isBackground] = [number("timeoutMs"), flag("background")];
  const [description, reason] = [text("description"), text("reason")];
  return (
    <>
      <div class="command">
        <b>
          {heading} · <EscapedText text={toolName} />
        </b>
        {subject && <pre><EscapedText text={subject} /></pre>}
      </div>
      {content !== undefined && <Diff before={details?.currentText ?? ""} after={content} />}
      {newText !== undefined && <Diff before={oldText ?? ""} after={newText} />}
      {patch !== undefined && <Patch text={patch} />}
      {sandbox && <p class="note warning">{words.sandbox[sandbox]}</p>}
      <dl>
        {path && subject !== path && <DetailRow name={words.path} value={path} isExact />}
        {folder && (isRun || !/^([a-z]:)?[/\\]/i.test(path ?? "")) && (
          <DetailRow name={isRun ? words.runsIn : words.folder} value={folder} isExact />
        )}
        {isBackground && <DetailRow name={words.background} value={words.backgroundNote} />}
        {timeoutMs !== undefined && <DetailRow name={words.timeout} value={words.seconds(timeoutMs / 1000)} />}
        {description && description !== reason && <DetailRow name={words.description} value={description} />}
        {reason
          ? <DetailRow name={words.reason} value={reason} />
          : details?.reason && details.reason !== subject && (
            <DetailRow
              name={words.dshReason}
              value={details.reason}
            />
          )}
        {[...remaining].map(([name, value]) => (
          <DetailRow
            key={name}
            name={<EscapedText text={name} />}
            value={typeof value === "string" ? value : JSON.stringify(value)}
            isExact
          />
        ))}
      </dl>
    </>
  );
}

const EDITOR_VERBS = ["create", "insert", "str_replace"];

/** With `isExact`, as for a path, the value is shown in monospace and strictly left to right. Otherwise it is prose. */
function DetailRow({ name, value, isExact }: { name: ComponentChildren; value: string; isExact?: boolean }) {
  return (
    <div>
      <dt>{name}</dt>
      <dd class={isExact ? "exact" : ""}>
        <EscapedText text={value} />
      </dd>
    </div>
  );
}

/** Undefined if the arguments are not a JSON object, as when they have been truncated. */
function fieldsOf(json = ""): Record<string, unknown> | undefined {
  try {
    return json.trimStart().startsWith("{") ? JSON.parse(json) : undefined;
  } catch {
    return undefined;
  }
}
