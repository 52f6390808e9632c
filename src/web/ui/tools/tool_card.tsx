// The card of one tool call in a transcript. Its title comes from the row. All else is fetched on demand, so that a
// transcript stays small however much its commands have printed.
import { useSignal } from "@preact/signals";
import { Check, X } from "lucide";
import type { Tool } from "../../../protocol/objects.ts";
import { splitPath } from "../../state/paths.ts";
import { t } from "../../text/text.ts";
import { Icon, Spinner } from "../controls.tsx";
import { EscapedText, LineCounts } from "../inline_text.tsx";
import { ToolBody } from "./tool_body.tsx";

const MAX_TITLE_LENGTH = 200;

export function ToolCard({ tool, seq, sessionId }: { tool: Tool; seq: number; sessionId: string }) {
  const { state, kind, changes } = tool;
  const choice = useSignal<boolean | undefined>(undefined);
  const isOpen = choice.value ?? (state === "error" || kind === "command" || kind === "image");
  const label = t.tool[state];
  const [name, subject] = titleOf(tool);
  return (
    <details
      open={isOpen}
      onToggle={({ currentTarget }) => currentTarget.open !== isOpen && (choice.value = currentTarget.open)}
    >
      <summary>
        <span class="outcome" data-state={state}>
          {state === "running" ? <Spinner label={label} /> : <Icon of={state === "ok" ? Check : X} label={label} />}
        </span>
        <b class="line">{name}</b>
        <span class="line grow subject">
          <EscapedText text={subject.slice(0, MAX_TITLE_LENGTH)} />
        </span>
        {changes && state === "ok" && <LineCounts {...changes} />}
      </summary>
      {isOpen && (
        <ToolBody tool={tool} call={{ sessionId, seq, callId: tool.callId }} isOpenedByTap={choice.value === true} />
      )}
    </details>
  );
}

/** A call that runs or has failed is not named in the past tense, since "Edited" would say that it had been done. */
function titleOf({ name, kind, state, target }: Tool): [name: string, subject: string] {
  if (!kind) return [name, target?.value ?? ""];
  const isFailedCommand = kind === "command" && state === "error";
  const verb = isFailedCommand ? t.tools.failedCommand : t.tools.kinds[kind][state === "ok" ? 1 : 0] ?? "";
  if (target?.kind !== "path") return [verb, target?.label ?? target?.value ?? ""];
  // The end of a path says the most.
  const [folder, file] = splitPath(target.value);
  return [verb, `${folder.match(/[^/\\]+.$/)?.[0] ?? ""}${file}`];
}
