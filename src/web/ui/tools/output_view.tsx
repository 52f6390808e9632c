// The screen with all of a tool call's output.
import { appendOutput, plainText } from "../../state/terminal.ts";
import { t } from "../../text/text.ts";
import { useComputer } from "../computer_context.ts";
import { useProject } from "../project/project.ts";
import { ViewFrame } from "../project/view_frame.tsx";
import { TerminalLines } from "../viewer/terminal_lines.tsx";
import { usePagedLines, Viewer } from "../viewer/viewer.tsx";
import type { Call } from "./results.tsx";
import { ExitStatus } from "./tool_body.tsx";

export function OutputView({ call }: { call: Call }) {
  const { client } = useComputer();
  const tool = useProject().conversation.rows.value?.find(({ seq }) => seq === call.seq)?.tool;
  const paged = usePagedLines({
    fetch: (offset) =>
      client.request("c2s.session.toolOutput", { ...call, offset })
        // The size changes if DSH's file with the whole output goes while it is being read.
        .then((page) => ({ ...page, version: `${page.total} ${page.exitCode}` })),
    append: (lines: ReturnType<typeof appendOutput>, { text }) => appendOutput(lines, text),
  }, tool?.state === "running");
  const { exitCode, incomplete } = paged.loaded.value?.last ?? {};
  return (
    <ViewFrame title={t.tools.output} subtitle={tool?.target?.value}>
      <Viewer
        label={t.tools.output}
        paged={paged}
        draw={(lines) => <TerminalLines {...lines} />}
        textOf={plainText}
        tools={
          <small>
            <ExitStatus exitCode={exitCode} />
          </small>
        }
        before={incomplete && <p class="note warning">{t.tools.incomplete[incomplete]}</p>}
        after={paged.lines.length === 0 && <p class="empty">{t.tools.noOutput}</p>}
      />
    </ViewFrame>
  );
}
