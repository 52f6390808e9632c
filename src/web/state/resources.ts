// The deliverables and the changes of turns that lie among a conversation's loaded rows.
import { signal } from "@preact/signals";
import type { BridgeClient } from "../../client/client.ts";
import type { Message } from "../../protocol/objects.ts";
import type { Resource } from "../../protocol/resources.ts";
import { groupBy } from "../../runtime/maps.ts";
import { SerialQueue } from "../../runtime/serial_queue.ts";

/** The resources that come after one row, as a row of their own. Its `seq` lies between those of two real ones. */
export type ResourceRow = Message & { resources: Resource[] };

export class Resources {
  readonly rows = signal<ResourceRow[]>([]);
  readonly #client: Pick<BridgeClient, "request">;
  readonly #request: { sessionId: string; limit: number };
  /** One read at a time, so that an older answer never replaces a newer one. */
  readonly #reads = new SerialQueue();
  #items: Resource[] = [];
  /** The newest turn whose resources have been read after its end. */
  #endedTurn = -1;
  /** False until all have been read, and again once a read has failed. */
  #isCurrent = false;

  /** With the `limit` of the conversation's tail, the bridge can answer from the page that it has just read. */
  constructor(client: Pick<BridgeClient, "request">, request: { sessionId: string; limit: number }) {
    this.#client = client;
    this.#request = request;
  }

  /** Call it with each tail. `hasMissed` says that events have been missed since the last one. */
  catchUp(oldestSeq: number, hasMissed: boolean): void {
    if (this.#isCurrent && !hasMissed) return;
    this.#isCurrent = true;
    this.read(oldestSeq);
  }

  /** What was presented in the middle of a turn belongs after its last reply, so it is read again. */
  turnEnded(): void {
    this.#queue(async () => {
      const first = this.#items.find(({ turn }) => turn > this.#endedTurn && turn === this.#items.at(-1)?.turn);
      if (!first) return;
      this.#endedTurn = first.turn;
      await this.#read(first.sourceSeq, undefined);
    });
  }

  /** Reads all from `fromSeq` on, or up to `beforeSeq`. After a failure, the next tail reads everything again. */
  read(fromSeq: number, beforeSeq?: number): void {
    this.#queue(() => this.#read(fromSeq, beforeSeq));
  }

  #queue(read: () => Promise<void>): void {
    this.#reads.run(read).catch(() => this.#isCurrent = false);
  }

  async #read(fromSeq: number, beforeSeq: number | undefined): Promise<void> {
    const page = await this.#client.request("c2s.session.resources.list", { ...this.#request, beforeSeq });
    const { items, nextBeforeSeq = 0 } = page;
    const kept = this.#items.filter(({ sourceSeq }) =>
      sourceSeq < nextBeforeSeq || sourceSeq >= (beforeSeq ?? Infinity)
    );
    if (items.length > 0 || kept.length < this.#items.length) {
      this.#items = [...kept, ...items].sort((a, b) => a.sourceSeq - b.sourceSeq);
      this.rows.value = rowsOf(this.#items);
    }
    if (nextBeforeSeq > fromSeq) await this.#read(fromSeq, nextBeforeSeq);
  }
}

/** `rows` with those of `resources` in their places. */
export function withResources(rows: Message[], resources: ResourceRow[]): Message[] {
  const shown = resources.filter(({ seq }) => seq > Number(rows[0]?.seq));
  return shown.length > 0 ? [...rows, ...shown].sort((a, b) => a.seq - b.seq) : rows;
}

/** Changes that DSH no longer has are left out, since after a restart of DSH that is so for every turn. */
function rowsOf(items: Resource[]): ResourceRow[] {
  const newestChanges = new Map(items.filter(({ kind }) => kind === "changes").map((item) => [item.turn, item]));
  const shown = items.filter((item) =>
    item.kind !== "changes" || (item.available && newestChanges.get(item.turn) === item)
  );
  // The anchor of a turn that was stopped before any reply is its prompt, and its tool calls come after that.
  return [...groupBy(shown, ({ anchorSeq, sourceSeq }) => Math.max(anchorSeq, sourceSeq))]
    .map(([afterSeq, resources]) => ({ seq: afterSeq + 0.5, role: "system", ts: 0, resources }));
}
