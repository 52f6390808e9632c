// A run of routine tool calls, folded into one line such as "Read 6 files, ran 2 commands".
import { useSignal } from "@preact/signals";
import { ListChecks } from "lucide";
import type { Message } from "../../../protocol/objects.ts";
import { countCalls } from "../../state/tool_runs.ts";
import { t } from "../../text/text.ts";
import { Icon } from "../controls.tsx";
import { Row } from "../rows.tsx";

export function ToolRun({ rows, sessionId }: { rows: Message[]; sessionId: string }) {
  const isOpen = useSignal(false);
  const words = countCalls(rows).map(([kind, count]) => t.tools.run[kind](count)).join(t.tools.run.separator);
  return (
    <div class="row run" data-seq={rows[0]?.seq}>
      <details onToggle={({ currentTarget }) => isOpen.value = currentTarget.open}>
        <summary>
          <Icon of={ListChecks} />
          <span class="grow">{words.charAt(0).toUpperCase() + words.slice(1)}</span>
        </summary>
        {isOpen.value && rows.map((row) => <Row key={row.seq} row={row} sessionId={sessionId} isAccepted={false} />)}
      </details>
    </div>
  );
}
