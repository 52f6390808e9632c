// The screen of archived sessions, each of which can be read, and restored where DSH can do that.
import { ChevronLeft } from "lucide";
import { go, goBack, replace, sessionHash } from "../state/route.ts";
import { t, timeOf } from "../text/text.ts";
import { useComputer } from "./computer_context.ts";
import { ComputerPicker } from "./computers/picker.tsx";
import { Button, IconButton, Spinner } from "./controls.tsx";
import { ErrorMessage, LacksScope, ReadError } from "./errors.tsx";
import { useAction, useCachedReply } from "./hooks.ts";
import { KeptScroll } from "./project/view_frame.tsx";
import { titleOf } from "./session_labels.ts";

export function Archive() {
  const computer = useComputer();
  const listed = computer.sessions.value;
  const { reply, error, refresh } = useCachedReply("c2s.sessions.archived", {}, { refreshKey: listed?.size });
  const sessions = reply?.sessions.filter(({ id }) => !listed?.has(id)) ?? [];
  const restoring = useAction();
  const isSupported = computer.welcome.value?.capabilities.sessionRestore;
  const restore = (sessionId: string) =>
    restoring.run(() => computer.client.request("c2s.session.unarchive", { sessionId }));
  return (
    <>
      <header class="bar">
        <IconButton icon={ChevronLeft} class="back" label={t.back} isHarmless onClick={goBack} />
        <h1 class="heading">{t.archiveList.title}</h1>
      </header>
      <KeptScroll>
        <ComputerPicker chosen={computer.id} onChoose={(id) => replace("#archive", id)} />
        <ErrorMessage error={restoring.error} />
        {Boolean(error) && <ReadError error={error} onRetry={refresh} />}
        {sessions.length === 0
          ? !error && <div class="empty">{reply ? t.archiveList.empty : <Spinner />}</div>
          : !isSupported
          ? <p class="note">{t.archiveList.cannotRestore}</p>
          : computer.lacks("sessions.manage") && <LacksScope scope="sessions.manage" />}
        <ul class="group archive">
          {sessions.map((session) => (
            <li key={session.id} class="inline">
              <button type="button" class="item grow" onClick={() => go(sessionHash(session.id))}>
                <span class="grow">
                  <span class="line">{titleOf(session)}</span>
                  <small class="line">{timeOf(session.lastActivityTs)} · {session.workspaceLabel ?? t.noProject}</small>
                </span>
              </button>
              {isSupported && computer.can("sessions.manage") && (
                <Button
                  class="plain small"
                  disabled={restoring.isBusy}
                  onClick={() => restore(session.id)}
                >
                  {t.archiveList.restore}
                </Button>
              )}
            </li>
          ))}
        </ul>
      </KeptScroll>
    </>
  );
}
