// What a turn has left behind, at its end in the transcript: the files that the agent presents, and those it changed.
import { useSignal } from "@preact/signals";
import { FileDiff, FileText } from "lucide";
import type { Deliverables, Resource, TurnChanges } from "../../protocol/resources.ts";
import { sessionHash } from "../state/route.ts";
import { t } from "../text/text.ts";
import { Icon, Link } from "./controls.tsx";
import { FileName, LineCounts } from "./inline_text.tsx";

export function ResourceCards({ resources, sessionId }: { resources: Resource[]; sessionId: string }) {
  return (
    <div class="row resources">
      {resources.map((item) =>
        item.kind === "deliverables"
          ? <Presented key={item.sourceSeq} item={item} sessionId={sessionId} />
          : item.available && <Changed key={item.sourceSeq} item={item} sessionId={sessionId} />
      )}
    </div>
  );
}

function Presented({ item: { sourceSeq: seq, files }, sessionId }: { item: Deliverables; sessionId: string }) {
  return (
    <div class="group">
      {files.map(({ index, name, description }) => (
        <Link key={index} class="item" to={sessionHash(sessionId, { name: "deliverable", seq, index, path: name })}>
          <Icon of={FileText} />
          <FileName path={name} detail={description} />
        </Link>
      ))}
    </div>
  );
}

function Changed({ item, sessionId }: { item: TurnChanges & { available: true }; sessionId: string }) {
  const { sourceSeq: seq, total, changes } = item;
  const isOpen = useSignal(false);
  return (
    <details onToggle={({ currentTarget }) => isOpen.value = currentTarget.open}>
      <summary>
        <Icon of={FileDiff} />
        <span class="grow">{t.project.changedFiles(total)}</span>
        <LineCounts {...item} />
      </summary>
      {isOpen.value && (
        <div class="group">
          {changes.map(({ index, path, binary, oversized, ...counts }) => (
            <Link key={index} class="item" to={sessionHash(sessionId, { name: "change", seq, index, path })}>
              <FileName path={path} />
              {binary ? <small>{t.project.binaryLabel}</small> : !oversized && <LineCounts {...counts} />}
            </Link>
          ))}
        </div>
      )}
      {total > changes.length && <p class="note">{t.project.notListed(total - changes.length)}</p>}
    </details>
  );
}
