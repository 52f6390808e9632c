// Our extension: what a search inside conversations returns.

/** A message that has all the words. Its passage is `before`, `match` and `after` together, on one line. */
export interface SearchHit {
  sessionId: string;
  title: string;
  archived: boolean;
  /** Of the message's row. */
  seq: number;
  role: "user" | "assistant";
  ts: number;
  before: string;
  match: string;
  after: string;
}

/** What one stretch of a search has found, which may be nothing. */
export interface SearchPage {
  hits: SearchHit[];
  /** How many sessions are done, out of `total`, since the search began. */
  searched: number;
  total: number;
  /** How many sessions in this stretch DSH could not read. They count as searched. */
  unreadable: number;
  /** Goes into the next request. Unset at the end. */
  cursor?: string | undefined;
}
