// The sheet that starts a session, in a known project or in any folder of the computer.
import { useSignal } from "@preact/signals";
import { Folder, FolderPlus } from "lucide";
import type { BridgeClient } from "../../../client/client.ts";
import { newRequestId } from "../../state/request_ids.ts";
import { t } from "../../text/text.ts";
import { ActionItem } from "../action_item.tsx";
import { useComputer } from "../computer_context.ts";
import { EachComputer } from "../computers/each_computer.tsx";
import { ComputerPicker } from "../computers/picker.tsx";
import { useComputerChoice } from "../computers/use_choice.ts";
import { Spinner } from "../controls.tsx";
import { ErrorMessage, LacksScope } from "../errors.tsx";
import { useReply } from "../hooks.ts";
import { useSessionMaker } from "../session_maker.ts";
import { Sheet } from "../sheet.tsx";
import { Folders } from "./folders.tsx";
import { type Choices, Options } from "./options.tsx";

type Place = { workspaceId: string } | { path: string; makeFolder: boolean };

export function NewSession() {
  const { computer, choose } = useComputerChoice((it) => it.can("sessions.manage"));
  return (
    <Sheet title={t.newSession}>
      <ComputerPicker chosen={computer.id} onChoose={choose} />
      <EachComputer of={[computer]}>
        {computer.lacks("sessions.manage") ? <LacksScope scope="sessions.manage" /> : <Places />}
      </EachComputer>
    </Sheet>
  );
}

function Places() {
  const { client, welcome } = useComputer();
  const [isBrowsing, choices] = [useSignal(false), useSignal<Choices>({})];
  const { isBusy, error, make } = useSessionMaker();
  const { reply, error: readError } = useReply("c2s.workspaces.list", {});
  const { projectSelection, newSessionOptions } = welcome.value?.capabilities ?? {};
  const isLocked = isBusy || choices.value.isUnconfirmed;
  const start = (place: Place) =>
    make([place, choices.value], (requestId) => create(client, { ...choices.value, place, requestId }));
  return (
    <>
      <ErrorMessage error={projectSelection === false ? t.unsupported : error ?? readError} />
      {newSessionOptions && <Options choices={choices} isBusy={isBusy} />}
      {isBrowsing.value
        ? <Folders isLocked={isLocked} onChoose={start} />
        : reply.value && (
          <ul class="group" aria-busy={isBusy}>
            {reply.value.workspaces.map(({ id, title, path, isMissing }) => (
              <ActionItem
                key={id}
                icon={Folder}
                name={title}
                detail={isMissing ? `${t.start.folderGone} · ${path}` : path}
                disabled={isLocked || isMissing}
                onClick={() => start({ workspaceId: id })}
              />
            ))}
            <ActionItem icon={FolderPlus} name={t.otherFolder} onClick={() => isBrowsing.value = true} />
          </ul>
        )}
      {!reply.value && !readError && (
        <div class="empty">
          <Spinner />
        </div>
      )}
    </>
  );
}

/**
 * Fails unless the session has all that was chosen. Each step after the first only sets a value, so repeating it does
 * no harm, and it gets a new id each time.
 */
async function create(client: BridgeClient, wanted: Choices & { place: Place; requestId: string }) {
  const { place, requestId: clientRequestId, preset: agentPreset, permission, isPlan, model } = wanted;
  const workspaceId = "path" in place
    ? (await client.request("c2s.workspace.create", place)).workspace.id
    : place.workspaceId;
  const session = await client.request("c2s.session.create", { workspaceId, agentPreset, clientRequestId });
  for (const line of [permission && `/permission ${permission}`, isPlan && "/plan"]) {
    if (!line) continue;
    const command = { ...session, line, clientRequestId: newRequestId(client) };
    const { result } = await client.request("c2s.session.command", command);
    if (result.kind === "error") throw new Error(t.start.notSet(result.text ?? line));
  }
  if (model) await client.request("c2s.session.selectModel", { ...session, ...JSON.parse(model) });
  return session;
}
