// Keeps a long transcript fast by drawing its rows in chunks. Preact skips the chunks that have not changed, and the
// browser skips those that are out of view.
import { Component, createRef } from "preact";
import { useRef } from "preact/hooks";
import type { Message } from "../../protocol/objects.ts";
import { type Item, withRuns } from "../state/tool_runs.ts";
import { ResourceCards } from "./resources.tsx";
import { Row } from "./rows.tsx";
import { ToolRun } from "./tools/tool_run.tsx";
import { NearGroup } from "./visibility.tsx";

const CHUNK_ROWS = 50;

interface Props {
  sessionId: string;
  accepted: Message | undefined;
}

export function Chunks({ rows, sessionId, accepted }: Props & { rows: Message[] }) {
  // A run that grew upwards with an older page would be drawn anew, and the view would lose its place. So a run never
  // reaches across the start of a page.
  const pageStarts = useRef(new Set<number>()).current;
  if (rows[0]) pageStarts.add(rows[0].seq);
  const items = withRuns(rows, pageStarts);
  // Chunks are counted in both directions from the row that was first when the session opened, so that loading older
  // rows moves no row to another chunk.
  const [firstSeq = 0] = pageStarts;
  const origin = Math.max(0, items.findIndex((item) => seqOf(item) >= firstSeq));
  const chunks = [];
  for (let start = origin - Math.ceil(origin / CHUNK_ROWS) * CHUNK_ROWS; start < items.length; start += CHUNK_ROWS) {
    const own = items.slice(Math.max(0, start), start + CHUNK_ROWS);
    const ownAccepted = accepted && own.includes(accepted) ? accepted : undefined;
    chunks.push(<Chunk key={start - origin} items={own} sessionId={sessionId} accepted={ownAccepted} />);
  }
  return <div>{chunks}</div>;
}

function seqOf(item: Item): number {
  return Number((Array.isArray(item) ? item[0] : item)?.seq);
}

class Chunk extends Component<Props & { items: Item[] }> {
  readonly #element = createRef<HTMLDivElement>();

  override shouldComponentUpdate({ items, accepted }: Chunk["props"]): boolean {
    const [rows, old] = [items.flat(), this.props.items.flat()];
    return accepted !== this.props.accepted || rows.length !== old.length || rows.some((row, at) => row !== old[at]);
  }

  override componentDidMount(): void {
    this.componentDidUpdate();
  }

  /** The class `measured` lets the browser skip the chunk. It is added after a layout, so that the height is known. */
  override componentDidUpdate(): void {
    const classes = this.#element.current?.classList;
    classes?.remove("measured");
    requestAnimationFrame(() => requestAnimationFrame(() => classes?.add("measured")));
  }

  override render() {
    const { items, sessionId, accepted } = this.props;
    return (
      <div ref={this.#element} class="chunk">
        <NearGroup element={this.#element}>
          {items.map((item) =>
            Array.isArray(item)
              ? <ToolRun key={seqOf(item)} rows={item} sessionId={sessionId} />
              : "resources" in item
              ? <ResourceCards key={item.seq} resources={item.resources} sessionId={sessionId} />
              : <Row key={item.seq} row={item} sessionId={sessionId} isAccepted={item === accepted} />
          )}
        </NearGroup>
      </div>
    );
  }
}
