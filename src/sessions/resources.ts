// Reads a session's deliverables and the changes of its turns from DSH, when a phone asks. Nothing of them is kept.
import { basename, resolve } from "node:path";
import { HostError } from "../host/errors.ts";
import type { Host } from "../host/host.ts";
import type { FileDiff } from "../host/turn_changes.ts";
import { PROJECT_REFUSALS } from "../protocol/project.ts";
import type { Deliverables, Resource, ResourcePage, ResourcePlace, TurnChanges } from "../protocol/resources.ts";
import { KIB } from "../runtime/bytes.ts";
import { truncateText } from "../runtime/text.ts";
import type { Catalog } from "./catalog.ts";
import { type ResourceEvent, resourceIn } from "./resource_log.ts";
import type { Transcripts } from "./transcripts.ts";
import { firstPage, truncateJson } from "./truncate.ts";

export type { FileDiff };

/** DeepPilot's limits. */
const MAX_DELIVERABLES = 32;
const MAX_DESCRIPTION_LENGTH = 1024;
const MAX_CHANGES = 500;
const MAX_PAGE_BYTES = 512 * KIB;

interface FileAddress {
  sessionId: string;
  sourceSeq: number;
  fileIndex: number;
}

/** Whether a changed file may be shown, by its path as DSH gives it. */
type Filter = (path: string) => boolean;
type Presented = Extract<ResourceEvent, { type: "deliverables/presented" }>;

export class Resources {
  readonly #host: () => Host;
  readonly #catalog: Catalog;
  readonly #transcripts: Transcripts;

  constructor(host: () => Host, parts: { catalog: Catalog; transcripts: Transcripts }) {
    this.#host = host;
    this.#catalog = parts.catalog;
    this.#transcripts = parts.transcripts;
  }

  /** Those that lie among the `limit` rows before `beforeSeq`, so that they are paged like the transcript. */
  async list(
    { sessionId, beforeSeq, limit }: { sessionId: string; beforeSeq?: number | undefined; limit: number },
    mayShow: Filter,
  ): Promise<ResourcePage> {
    const host = this.#host();
    if (!host.logsResources) return { items: [], hasMore: false };
    const { messages, hasMore, resourceLog } =
      await (beforeSeq === undefined
        ? this.#transcripts.tail(host, sessionId, limit)
        : this.#transcripts.page(host, { sessionId, beforeSeq, limit }));
    const oldestSeq = hasMore || messages.length > limit ? messages.slice(-limit)[0]?.seq : undefined;
    const inRange = resourceLog.filter(({ place: { sourceSeq } }) =>
      sourceSeq >= (oldestSeq ?? 0) && sourceSeq < (beforeSeq ?? Infinity)
    );
    const found = await Promise.all(
      inRange.map((logged) =>
        logged.type === "workspace/changes"
          ? this.#changes(sessionId, logged.place, mayShow)
          : deliverablesOf(logged, logged.place)
      ),
    );
    const all = found.flatMap((item): Resource[] => item ? [truncateJson(item)] : []);
    const items = firstPage(all.toReversed(), MAX_PAGE_BYTES).reverse();
    const nextBeforeSeq = items.length < all.length ? items[0]?.sourceSeq : oldestSeq;
    return { items, hasMore: nextBeforeSeq !== undefined, ...nextBeforeSeq !== undefined && { nextBeforeSeq } };
  }

  /** The absolute path of a deliverable. It comes from DSH's log, never from the phone, and can be anywhere. */
  async pathOfDeliverable(address: FileAddress): Promise<string> {
    const event = await this.#eventAt(address);
    const file = event?.type === "deliverables/presented" ? event.data.files[address.fileIndex] : undefined;
    if (!file) throw new HostError("not-found", PROJECT_REFUSALS.noFile);
    return resolve(this.#catalog.folderOf(address.sessionId) ?? this.#host().home, file.path);
  }

  /** Undefined once DSH no longer has it. */
  async diff(address: FileAddress, mayShow: Filter): Promise<FileDiff | undefined> {
    const { sessionId, sourceSeq, fileIndex } = address;
    const diff = await this.#host().turnChanges?.diff(sessionId, sourceSeq, fileIndex);
    const isKnown = diff ? mayShow(diff.path) : (await this.#eventAt(address))?.type === "workspace/changes";
    if (!isKnown) throw new HostError("not-found", PROJECT_REFUSALS.noFile);
    return diff;
  }

  /** Undefined if the turn changed nothing in the end. */
  async #changes(sessionId: string, place: ResourcePlace, mayShow: Filter): Promise<TurnChanges | undefined> {
    // One list that cannot be read must not cost the page its other resources.
    const summary = await this.#host().turnChanges?.summary(sessionId, place.sourceSeq).catch(() => undefined);
    if (!summary) return { kind: "changes", ...place, available: false };
    const { files, ...totals } = summary;
    const changes = files.slice(0, MAX_CHANGES).flatMap(({ path, display, ...counts }, index) =>
      mayShow(path) ? { index, path: display, ...counts } : []
    );
    const truncated = changes.length < totals.total;
    return totals.total > 0 ? { kind: "changes", ...place, available: true, ...totals, changes, truncated } : undefined;
  }

  async #eventAt({ sessionId, sourceSeq }: FileAddress): Promise<ResourceEvent | undefined> {
    const { events } = await this.#host().page({ sessionId, beforeSeq: sourceSeq + 1, maxMessages: 1 });
    const event = events.find(({ seq }) => seq === sourceSeq);
    return event && resourceIn(event);
  }
}

function deliverablesOf({ data }: Presented, place: ResourcePlace): Deliverables {
  const files = data.files.slice(0, MAX_DELIVERABLES).map(({ path, description }, index) => ({
    index,
    name: basename(path),
    ...description && { description: truncateText(description, MAX_DESCRIPTION_LENGTH) },
  }));
  return { kind: "deliverables", ...place, files, truncated: files.length < data.files.length };
}
