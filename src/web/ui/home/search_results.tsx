// The messages that a search has found so far, how far it has got, and the button that stops it or lets it go on.
import { useEffect, useMemo } from "preact/hooks";
import type { SearchHit } from "../../../protocol/search.ts";
import { go, rowHash } from "../../state/route.ts";
import { Search } from "../../state/search.ts";
import { locale, t, timeOf } from "../../text/text.ts";
import { useComputer } from "../computer_context.ts";
import { ComputerName } from "../computers/computer_name.tsx";
import { Button, Spinner } from "../controls.tsx";
import { ReadError } from "../errors.tsx";
import { titleOf } from "../session_labels.ts";

/** The search starts when typing has paused for this long. */
const TYPING_PAUSE_MS = 350;

/** One is for one `query`, so give it that as its key. */
export function SearchResults({ query, isComposing }: { query: string; isComposing: boolean }) {
  const { id, client, isOnline: { value: isOnline } } = useComputer();
  const search = useMemo(() => new Search(client, query), []);
  const { found: { value: found }, state: { value: state }, error: { value: error } } = search;
  useEffect(() => {
    // What an input method has not yet committed, such as pinyin, is not what the person is looking for.
    const timer = setTimeout(() => isComposing || search.found.peek() || search.run(), TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [isComposing]);
  useEffect(() => void (isOnline && search.resume()), [isOnline]);
  useEffect(() => () => search.stop(), []);
  const count = (number: number) => number.toLocaleString(locale);
  function open({ sessionId, seq }: SearchHit) {
    // The person may have found what they wanted, and otherwise comes Back to the same results.
    search.stop();
    go(rowHash(sessionId, seq), id);
  }
  return (
    <section class="hits">
      <header class="inline">
        <div class="grow">
          <h2 class="label">
            <ComputerName />
            {t.hits.title} {state === "running" && !error && <Spinner />}
          </h2>
          <small>{found && t.hits.searched(count(found.searched), count(found.total))}</small>
        </div>
        {state === "running" && <Button key="toggle" class="small" onClick={() => search.stop()}>{t.cancel}</Button>}
        {state === "stopped" && (
          <Button key="toggle" class="small" onClick={() => search.run()}>{found ? t.hits.goOn : t.hits.start}</Button>
        )}
      </header>
      <ul class="group">
        {found?.hits.map((hit) => (
          <li key={`${hit.sessionId} ${hit.seq}`}>
            <button type="button" class="hit" onClick={() => open(hit)}>
              <span>
                <span class="line title grow">{titleOf(hit)}</span>
                <time>{hit.archived && `${t.archived} · `}{timeOf(hit.ts)}</time>
              </span>
              <small>
                {hit.role === "user" && <b>{t.you}</b>}
                {hit.before}
                <mark>{hit.match}</mark>
                {hit.after}
              </small>
            </button>
          </li>
        ))}
      </ul>
      {error && <ReadError error={error} />}
      <p class="note" role="status">
        {state === "full" && t.hits.tooMany}
        {state === "done" && found?.hits.length === 0 && t.hits.none}{" "}
        {Boolean(found?.unreadable) && t.hits.unreadable(Number(found?.unreadable))}
      </p>
    </section>
  );
}
