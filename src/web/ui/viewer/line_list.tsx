// A scrolling list of any number of lines, of which only those near the view are in the page. Lines can wrap and carry
// comments, so their heights are not known in advance: they are drawn in blocks, and each block is measured when drawn.
import { Component, type ComponentChildren, createRef } from "preact";
import type { Range } from "../../state/spans.ts";

const BLOCK_LINES = 25;
/** In pixels, for blocks that have not been measured yet. */
const ESTIMATED_LINE_HEIGHT = 20;
/** How far beyond the view lines are drawn, in pixels, so that a quick scroll shows no gap. */
const OVERSCAN = 500;

interface Props {
  label: string;
  count: number;
  isWrapped: boolean;
  /** Draws the lines in `range`. Each must be an element with its index in `data-at`. */
  draw(range: Range): ComponentChildren;
  /** A line to bring into view. Give a new object for each jump. */
  target: { at: number } | undefined;
  /** Gets the index after the last line that is drawn. */
  onReach(end: number): void;
  before: ComponentChildren;
  after: ComponentChildren;
}

export class LineList extends Component<Props, { first: number; last: number }> {
  override state = { first: 0, last: 1 };
  readonly #scroller = createRef<HTMLDivElement>();
  readonly #list = createRef<HTMLDivElement>();
  /** By block. */
  readonly #heights = new Map<number, number>();
  readonly #resizes = new ResizeObserver(() => this.#update());
  /** A line that is to be scrolled to once it is drawn, and where in the view it then belongs. */
  #jump: { at: number; block: ScrollLogicalPosition } | undefined;

  override componentDidMount(): void {
    this.#resizes.observe(this.#scroller.current as Element);
    this.componentDidUpdate({ ...this.props, target: undefined });
  }

  override componentWillUnmount(): void {
    this.#resizes.disconnect();
  }

  /** Wrapping changes the height of every line, so the top line is noted before, and scrolled back to afterwards. */
  override getSnapshotBeforeUpdate({ isWrapped }: Props): null {
    if (isWrapped === this.props.isWrapped) return null;
    const top = Number(this.#scroller.current?.getBoundingClientRect().top);
    const line = [...this.#list.current?.querySelectorAll<HTMLElement>("[data-at]") ?? []]
      .find((line) => line.getBoundingClientRect().bottom > top + 1);
    if (line && this.#scroller.current?.scrollTop) this.#jump = { at: Number(line.dataset.at), block: "start" };
    this.#list.current?.style.removeProperty("min-width");
    return null;
  }

  override componentDidUpdate({ target: old }: Props): void {
    const { target } = this.props;
    if (target && target !== old) this.#jump = { at: target.at, block: "center" };
    this.#update();
  }

  override render() {
    const { label, count, isWrapped, draw, before, after } = this.props;
    const blocks = Math.ceil(count / BLOCK_LINES);
    const [first, end] = [Math.min(this.state.first, blocks), Math.min(this.state.last + 1, blocks)];
    const padding = { paddingTop: `${this.#heightOf(0, first)}px`, paddingBottom: `${this.#heightOf(end, blocks)}px` };
    return (
      <div ref={this.#scroller} class="scroll" role="region" aria-label={label} tabIndex={0} onScroll={this.#update}>
        {before}
        <div ref={this.#list} class={`lines ${isWrapped ? "" : "unwrapped"}`} style={padding}>
          {Array.from({ length: end - first }, (_, at) =>
            (first + at) * BLOCK_LINES).map((start) => (
              <div key={start}>{draw([start, Math.min(start + BLOCK_LINES, count)])}</div>
            ))}
        </div>
        {after}
      </div>
    );
  }

  /** Measures what is drawn, and then draws what is near the view. */
  readonly #update = (): void => {
    const [scroller, list] = [this.#scroller.current, this.#list.current];
    if (!scroller || !list) return;
    this.#measure(scroller, list);
    if (this.#jump && this.#jump.at < this.props.count) {
      const { at, block } = this.#jump;
      const line = list.querySelector(`[data-at="${at}"]`);
      const own = Math.floor(at / BLOCK_LINES);
      if (!line) return this.#show(Math.max(0, own - 1), own + 1);
      this.#jump = undefined;
      line.scrollIntoView({ block, inline: "nearest" });
      line.querySelector(".found")?.scrollIntoView({ block: "nearest", inline: "nearest" });
    }
    const top = scroller.scrollTop - list.offsetTop;
    this.#show(this.#blockAt(top - OVERSCAN), this.#blockAt(top + scroller.clientHeight + OVERSCAN));
  };

  #show(first: number, last: number): void {
    if (first !== this.state.first || last !== this.state.last) this.setState({ first, last });
    this.props.onReach((last + 1) * BLOCK_LINES);
  }

  /** A block above the view that is not as high as was assumed would move the view, so the view is moved back. */
  #measure(scroller: HTMLElement, list: HTMLElement): void {
    const viewTop = scroller.scrollTop - list.offsetTop;
    let [bottom, shift] = [parseFloat(list.style.paddingTop), 0];
    for (const element of list.children) {
      const block = Number(element.querySelector<HTMLElement>("[data-at]")?.dataset.at) / BLOCK_LINES;
      const [assumed, { height }] = [this.#heightOf(block, block + 1), element.getBoundingClientRect()];
      if ((bottom += assumed) <= viewTop) shift += height - assumed;
      this.#heights.set(block, height);
    }
    if (shift !== 0) scroller.scrollTop += shift;
    // Otherwise the list would get narrower when its widest line scrolls out, and jump sideways.
    if (!this.props.isWrapped) list.style.minWidth = `max(100%, ${list.offsetWidth}px)`;
  }

  /** Of the blocks from `first` up to `end`. */
  #heightOf(first: number, end: number): number {
    let sum = 0;
    for (let block = first; block < end; block++) {
      sum += this.#heights.get(block) ?? BLOCK_LINES * ESTIMATED_LINE_HEIGHT;
    }
    return sum;
  }

  #blockAt(y: number): number {
    const last = Math.ceil(this.props.count / BLOCK_LINES) - 1;
    let block = 0;
    for (let top = 0; block < last && (top += this.#heightOf(block, block + 1)) <= y;) block++;
    return block;
  }
}
