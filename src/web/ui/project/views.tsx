// Chooses the screen that covers a session's transcript, by the route.
import type { View } from "../../state/route.ts";
import { t } from "../../text/text.ts";
import { useComputer } from "../computer_context.ts";
import { LacksScope } from "../errors.tsx";
import { TextWithCode } from "../inline_text.tsx";
import { OutputView } from "../tools/output_view.tsx";
import { Changes } from "./changes.tsx";
import { ReviewBar } from "./comments.tsx";
import { GitDiffView, ToolDiffView, TurnDiffView } from "./diff_view.tsx";
import { FileBrowser } from "./file_browser.tsx";
import { FileView } from "./file_view.tsx";
import { useProject } from "./project.ts";
import { ViewFrame } from "./view_frame.tsx";

export function SessionView({ view }: { view: View }) {
  // A search changes the query with each key, and must keep its field.
  return (
    <div key={JSON.stringify({ ...view, query: undefined })} class="view">
      <Screen view={view} />
    </div>
  );
}

function Screen({ view: { name, path = "", line, against = "head", query = "", seq, callId, index } }: {
  view: Omit<View, "against"> & { against?: "base" | "head" | undefined };
}) {
  const computer = useComputer();
  const { sessionId } = useProject();
  if (seq !== undefined && callId !== undefined) {
    const call = { sessionId, seq, callId };
    return name === "diff" ? <ToolDiffView call={call} path={path} /> : <OutputView call={call} />;
  }
  if (computer.welcome.value && !computer.readsFiles.value) {
    const scope = (["sessions.read", "prompt.send"] as const).find((scope) => computer.lacks(scope));
    return (
      <ViewFrame title={t.project.files}>
        <div class="empty">
          <p>{scope ? t.project.needsScopes : <TextWithCode text={t.project.turnedOff} />}</p>
          {scope && <LacksScope scope={scope} />}
        </div>
      </ViewFrame>
    );
  }
  const file = { sourceSeq: seq ?? 0, fileIndex: index ?? 0 };
  return (
    <>
      {name === "change" && <TurnDiffView file={file} path={path} />}
      {name === "deliverable" && <FileView path={path} deliverable={{ kind: "deliverable", ...file }} />}
      {name === "changes" && <Changes against={against} />}
      {name === "diff" && <GitDiffView path={path} against={against} />}
      {name === "file" && <FileView path={path} line={line} />}
      {(name === "files" || name === "output") && <FileBrowser path={path} query={query} />}
      <ReviewBar />
    </>
  );
}
