// Draws a model's Markdown, also while it streams. The parts are in markdown/.
import { Component } from "preact";
import { type Parsed, reparse } from "../markdown/blocks.ts";
import { Footnotes } from "../markdown/footnotes.tsx";
import { FileHashes, type HashOfFile } from "../markdown/links.tsx";

interface Props {
  text: string;
  isStreaming: boolean;
  /** The address of the screen that shows a file, or undefined if that path cannot be opened. */
  hashOfFile?: HashOfFile | undefined;
}

export class Markdown extends Component<Props> {
  #parsed: Parsed | undefined;
  #frame = 0;
  #drawnAt = 0;
  #nextDrawAt = 0;

  /** A streaming text is drawn at most once in a frame. */
  override shouldComponentUpdate({ isStreaming }: Props): boolean {
    if (isStreaming && !this.#frame) this.#drawSoon();
    return !isStreaming;
  }

  /** A long table or list is one block, and is parsed whole. Waiting in proportion keeps the page responsive. */
  override componentDidUpdate(): void {
    this.#nextDrawAt = this.#drawnAt + (performance.now() - this.#drawnAt) * 8;
  }

  override componentWillUnmount(): void {
    cancelAnimationFrame(this.#frame);
  }

  #drawSoon(): void {
    this.#frame = requestAnimationFrame(() => {
      this.#frame = 0;
      if (performance.now() < this.#nextDrawAt) this.#drawSoon();
      else this.forceUpdate();
    });
  }

  override render() {
    this.#drawnAt = performance.now();
    const { blocks } = this.#parsed = reparse(this.props.text, this.props.isStreaming, this.#parsed);
    return (
      <div class="markdown">
        <FileHashes.Provider value={this.props.hashOfFile}>
          <Footnotes marks={blocks.flatMap(({ marks }) => marks)} notes={blocks.flatMap(({ notes }) => notes)}>
            {blocks.map(({ element }) => element)}
          </Footnotes>
        </FileHashes.Provider>
      </div>
    );
  }
}
