// Which page and sheet (modal panel) are shown. The page is in the URL's fragment, so that a notification can link to
// it. A page of a computer that was added has `@ID/` in front. An open sheet has its own history entry, so that Back
// closes it, as does going anywhere else.
import { signal } from "@preact/signals";

const VIEWS = ["change", "changes", "deliverable", "diff", "files", "file", "output"] as const;

/** A screen that belongs to a session and covers its transcript. Each uses only some of the fields. */
export interface View {
  name: typeof VIEWS[number];
  path?: string | undefined;
  line?: number | undefined;
  /** For `changes` and `diff`: compare with the branch's base, and not with HEAD. */
  against?: "base" | undefined;
  /** For `files`. */
  query?: string | undefined;
  /** For `output`: the tool call. For `change` and `deliverable`: the resource, with the `index` of its file. */
  seq?: number | undefined;
  callId?: string | undefined;
  index?: number | undefined;
}

type Route =
  & (
    | { page: "home" | "inbox" | "archive" | "add" }
    /** With `ofSession`, it lists only the tasks that run in that session. */
    | { page: "schedules"; ofSession: string | undefined }
    /** `atSeq` is the row at which the transcript opens. Without it, that is the end. */
    | { page: "session"; sessionId: string; view: View | undefined; atSeq: number | undefined }
  )
  & { computerId: string; sheet?: string };

/** `history.back()` is asynchronous. This keeps a second tap in the meantime from going back twice. */
let isGoingBack = false;

export const route = signal(read());
addEventListener("popstate", () => {
  isGoingBack = false;
  route.value = read();
});
// A query is only for a proxy's login. With one in the address, a reload would wait for the network.
if (location.search) history.replaceState(history.state, "", `/${location.hash}`);
// A reload closes a sheet.
closeSheet();

export function sessionHash(sessionId: string, view?: View): string {
  const session = `#s/${encodeURIComponent(sessionId)}`;
  if (!view) return session;
  const { name, ...fields } = view;
  const given = Object.entries(fields).filter(([, value]) => value !== undefined && value !== "");
  const query = new URLSearchParams(given.map(([key, value]) => [key, String(value)]));
  return `${session}/${name}${given.length > 0 ? `?${query}` : ""}`;
}

export function rowHash(sessionId: string, seq: number): string {
  return `${sessionHash(sessionId)}/at?seq=${seq}`;
}

export function schedulesHash(sessionId?: string): string {
  return sessionId ? `#schedules?${new URLSearchParams({ session: sessionId })}` : "#schedules";
}

/** The fragment of a page on that computer. A link that names none stays on the computer of the page that it is in. */
export function hashAt(hash: string, computerId = route.peek().computerId): string {
  return computerId ? `#@${computerId}/${hash.slice(1)}` : hash;
}

export function go(page: string, computerId?: string): void {
  const hash = hashAt(page, computerId);
  if (hash === location.hash) return closeSheet();
  history[route.peek().sheet ? "replaceState" : "pushState"]({ hasBack: true }, "", hash);
  route.value = read();
}

/** Like {@link go}, but Back skips the page that was shown. */
export function replace(page: string, computerId?: string): void {
  history.replaceState(history.state, "", hashAt(page, computerId));
  route.value = read();
}

/** A page that a link or a notification opened has no earlier entry. From there this goes up one level. */
export function goBack(): void {
  const now = route.peek();
  if (!history.state?.hasBack) {
    return now.page === "session" && now.view ? replace(sessionHash(now.sessionId)) : goHome();
  }
  if (!isGoingBack) history.back();
  isGoingBack = true;
}

export function goHome(): void {
  history.replaceState(null, "", "/");
  route.value = read();
}

/** A sheet that is opened from another takes its place, so that one step of Back always leads to the page. */
export function openSheet(sheet: string): void {
  history[route.peek().sheet ? "replaceState" : "pushState"]({ hasBack: true, sheet }, "");
  route.value = read();
}

export function closeSheet(): void {
  if (route.peek().sheet) goBack();
}

function read(): Route {
  const [, computerId = "", rest = ""] = /^#(?:@([\w-]+)\/)?(.*)/.exec(location.hash) ?? [];
  const [, id = "", name, query] = /^s\/([^/]*)(?:\/(\w*)\??(.*))?/.exec(rest) ?? [];
  const sessionId = new URLSearchParams(`id=${id}`).get("id");
  const common = { computerId, sheet: history.state?.sheet };
  const fields = new URLSearchParams(query);
  const atSeq = name === "at" ? numberIn(fields, "seq") : undefined;
  if (sessionId) return { page: "session", sessionId, view: viewOf(name, fields), atSeq, ...common };
  const [path, pageQuery] = rest.split("?");
  if (path === "schedules") {
    return { page: "schedules", ofSession: new URLSearchParams(pageQuery).get("session") || undefined, ...common };
  }
  return { page: (["inbox", "archive", "add"] as const).find((page) => rest === page) ?? "home", ...common };
}

function viewOf(given: string | undefined, query: URLSearchParams): View | undefined {
  const name = VIEWS.find((name) => name === given);
  const text = (key: string) => query.get(key) ?? undefined;
  return name && {
    name,
    path: text("path"),
    line: numberIn(query, "line"),
    against: text("against") === "base" ? "base" : undefined,
    query: text("query"),
    seq: numberIn(query, "seq"),
    callId: text("callId"),
    index: numberIn(query, "index"),
  };
}

function numberIn(query: URLSearchParams, key: string): number | undefined {
  return /^\d+$/.test(query.get(key) ?? "") ? Number(query.get(key)) : undefined;
}
