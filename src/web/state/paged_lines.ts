// The lines of a long output, diff or file, fetched a page at a time and only as far as someone wants to see them.
import { batch, signal } from "@preact/signals";

/** Past either limit, nothing more is fetched. A phone's browser is stopped if it takes too much memory. */
const MAX_LINES = 200_000;
const MAX_CHARACTERS = 16_000_000;

interface Page {
  nextOffset?: number | undefined;
  /** Differs between two pages if the source changed between their requests. */
  version?: string;
}

export interface LineSource<P, Line> {
  /** Without `offset`, the first page. */
  fetch(offset: number | undefined): Promise<P>;
  /** `lines` with those of the next page. It must not change `lines`. */
  append(lines: Line[], page: P): Line[];
}

interface Loaded<P, Line> {
  lines: Line[];
  first: P;
  last: P;
  characters: number;
}

export class PagedLines<P extends Page, Line extends { text: string }> {
  /** Undefined until the first page has come. */
  readonly loaded = signal<Loaded<P, Line> | undefined>(undefined);
  readonly error = signal<unknown>(undefined);
  readonly #source: LineSource<P, Line>;
  #wanted = 1;
  #needsReload = true;
  #loading: Promise<void> | undefined;

  constructor(source: LineSource<P, Line>) {
    this.#source = source;
  }

  get lines(): Line[] {
    return this.loaded.value?.lines ?? [];
  }

  /** Whether another page can still be fetched. */
  get hasMore(): boolean {
    return canGrow(this.loaded.value);
  }

  /** Whether the source goes on past what the app will hold. */
  get isOverLimit(): boolean {
    return !this.hasMore && this.loaded.value?.last.nextOffset !== undefined;
  }

  get isMixed(): boolean {
    return this.loaded.value?.first.version !== this.loaded.value?.last.version;
  }

  /** Resolves once there are `count` lines, or all that there will be, or a request has failed. */
  want(count = 0): Promise<void> {
    this.#wanted = Math.max(this.#wanted, count);
    return this.#loading ??= this.#load().finally(() => this.#loading = undefined);
  }

  /** Fetches the source again. The old lines stay until as many new ones have come, so that the view keeps its place. */
  reload(): Promise<void> {
    this.#needsReload = true;
    return this.want();
  }

  stop(): void {
    this.#wanted = 0;
  }

  async #load(): Promise<void> {
    let held = this.loaded.peek();
    try {
      while (this.#wanted > 0 && (this.#needsReload || (canGrow(held) && Number(held?.lines.length) < this.#wanted))) {
        const shown = this.loaded.peek();
        if (this.#needsReload) [held, this.#needsReload] = [undefined, false];
        const page = await this.#source.fetch(held?.last.nextOffset);
        const isUnchanged = !held && page.version !== undefined && page.version === shown?.first.version &&
          page.version === shown.last.version;
        const next = held = isUnchanged && shown ? shown : this.#withPage(held, page);
        batch(() => {
          this.error.value = undefined;
          if (next.first === shown?.first || !shown || !canGrow(next) || next.lines.length >= this.#wanted) {
            this.loaded.value = next;
          }
        });
      }
    } catch (error) {
      this.#needsReload ||= !held || held !== this.loaded.peek();
      this.error.value = error;
    }
  }

  #withPage(held: Loaded<P, Line> | undefined, page: P): Loaded<P, Line> {
    const before = held?.lines ?? [];
    const lines = this.#source.append(before, page);
    const added = lines.slice(before.length).reduce((sum, { text }) => sum + text.length, 0);
    return { lines, first: held?.first ?? page, last: page, characters: (held?.characters ?? 0) + added };
  }
}

function canGrow(loaded: Loaded<Page, unknown> | undefined): boolean {
  if (!loaded) return true;
  return loaded.last.nextOffset !== undefined && loaded.lines.length < MAX_LINES && loaded.characters < MAX_CHARACTERS;
}
