// One computer's sessions and open asks, kept up to date from the bridge's snapshots and event frames.
import { signal } from "@preact/signals";
import type { Frame } from "../../client/frames.ts";
import type { Card, SessionSummary } from "../../protocol/objects.ts";
import type { ListCopy } from "./copies.ts";

type Contents = Pick<ListCopy, "sessions" | "archivedActive" | "cards">;

export class Lists {
  /** By id. Undefined until the first snapshot or a stored copy. */
  readonly sessions = signal<ReadonlyMap<string, SessionSummary> | undefined>(undefined);
  /** The archived sessions that still run or wait for an answer. */
  readonly archivedActive = signal<SessionSummary[]>([]);
  readonly cards = signal<Card[]>([]);
  /** Whether the cards come from a stored copy, and the bridge has not listed its own since. */
  readonly areCardsStored = signal(false);

  get contents(): Contents {
    const sessions = [...this.sessions.value?.values() ?? []];
    return { sessions, archivedActive: this.archivedActive.value, cards: this.cards.value };
  }

  restore({ sessions, archivedActive, cards }: Contents): void {
    this.setSessions(sessions, archivedActive);
    this.cards.value = cards;
    this.areCardsStored.value = cards.length > 0;
  }

  setSessions(sessions: SessionSummary[], archivedActive: SessionSummary[] = []): void {
    this.archivedActive.value = archivedActive;
    this.sessions.value = new Map(sessions.map((session) => [session.id, session]));
  }

  setCards(cards: Card[]): void {
    this.cards.value = cards;
    this.areCardsStored.value = false;
  }

  dropCard(requestId: string): void {
    this.cards.value = this.cards.peek().filter((card) => card.requestId !== requestId);
  }

  accept(frame: Frame): void {
    switch (frame.type) {
      case "s2c.sessions.snapshot":
        return this.setSessions(frame.payload.sessions, frame.payload.archivedActive);
      case "s2c.sessions.delta": {
        const { upserted, removedIds, archivedActive } = frame.payload;
        if (archivedActive) this.archivedActive.value = archivedActive;
        if (!this.sessions.peek()) return;
        const sessions = new Map(this.sessions.peek());
        for (const session of upserted) sessions.set(session.id, session);
        for (const id of removedIds) sessions.delete(id);
        return void (this.sessions.value = sessions);
      }
      case "s2c.pending.snapshot":
        return this.setCards([...frame.payload.approvals, ...frame.payload.questions]);
      case "s2c.pending.approval":
      case "s2c.pending.question":
        if (this.cards.peek().some(({ requestId }) => requestId === frame.payload.requestId)) return;
        return void (this.cards.value = [...this.cards.peek(), frame.payload]);
    }
  }
}
