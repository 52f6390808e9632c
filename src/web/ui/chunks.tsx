// Keeps a long transcript fast by drawing its rows in chunks. Preact skips the chunks that have not changed, and the
// browser skips those that are out of view.
import { Component, createRef } from "preact";
import { useRef } from "preact/hooks";
import type { Message } from "../../protocol/objects.ts";
import { Row } from "./rows.tsx";

const CHUNK_ROWS = 50;

interface Props {
  rows: Message[];
  sessionId: string;
  accepted: Message | undefined;
}

export function Chunks({ rows, sessionId, accepted }: Props) {
  // Chunks are counted in both directions from the row that was first when the session opened, so that loading older
  // rows moves no row to another chunk.
  const firstSeq = useRef<number | undefined>(undefined);
  firstSeq.current ??= rows[0]?.seq;
  const origin = Math.max(0, rows.findIndex(({ seq }) => seq >= Number(firstSeq.current)));
  const chunks = [];
  for (let start = origin - Math.ceil(origin / CHUNK_ROWS) * CHUNK_ROWS; start < rows.length; start += CHUNK_ROWS) {
    const own = rows.slice(Math.max(0, start), start + CHUNK_ROWS);
    chunks.push(
      <Chunk key={start - origin} rows={own} sessionId={sessionId} accepted={own.find((row) => row === accepted)} />,
    );
  }
  return <div>{chunks}</div>;
}

class Chunk extends Component<Props> {
  readonly #element = createRef<HTMLDivElement>();

  override shouldComponentUpdate({ rows, accepted }: Props): boolean {
    const old = this.props;
    return accepted !== old.accepted || rows.length !== old.rows.length || rows.some((row, at) => row !== old.rows[at]);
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
    const { rows, sessionId, accepted } = this.props;
    return (
      <div ref={this.#element} class="chunk">
        {rows.map((row) => <Row key={row.seq} row={row} sessionId={sessionId} isAccepted={row === accepted} />)}
      </div>
    );
  }
}
