// Writes a session as Markdown: its prompts, replies and commands, and a line for each tool call. Reasoning and the
// context that DSH adds are left out. Only DSH 0.2.2 has an export of its own, so the bridge makes it for all releases.
import { Lexer, type Token } from "marked";
import { Buffer } from "node:buffer";
import { HostError } from "../host/errors.ts";
import type { Message } from "../protocol/objects.ts";
import { MIB } from "../runtime/bytes.ts";
import { oneLine } from "../runtime/text.ts";
import { EventParser } from "./log_events.ts";
import type { LogScanner, ScanPosition } from "./log_scanner.ts";

/** A log can only be read from its end, so the whole text is held until its start is known. */
const MAX_BYTES = 32 * MIB;
/** Parsing a longer reply would hold up other sessions' tokens. */
const MAX_PARSED_LENGTH = 50_000;

export async function* markdownOf(
  scanner: LogScanner,
  { sessionId, title }: { sessionId: string; title: string },
  signal: AbortSignal,
): AsyncGenerator<Uint8Array> {
  const parts: Buffer[] = [];
  let bytes = 0;
  for (let position: ScanPosition | undefined = { sessionId }; position && !signal.aborted;) {
    const { events, next } = await scanner.read(position);
    const parser = new EventParser();
    const rows = events.flatMap((event) => {
      const parsed = parser.parse(event);
      return (parsed && "row" in parsed ? parsed.row : parsed?.type === "turn-end" ? parsed.error : undefined) ?? [];
    });
    const part = Buffer.from(rows.flatMap(blocksOf).filter(Boolean).map((block) => `\n${block}\n`).join(""));
    if ((bytes += part.length) > MAX_BYTES) {
      throw new HostError("invalid", "As Markdown this session has more than 32 MiB. Export it as a ZIP");
    }
    parts.push(part);
    position = next;
  }
  yield Buffer.from(`# ${oneLine(title).replace(/[\\`*_[\]<>&#]/g, "\\$&") || "DSH session"}\n`);
  yield* parts.reverse();
}

function blocksOf({ role, text = "", tool, attachments = [], operation, interrupted }: Message): string[] {
  if (role === "user") {
    return ["## User", quoted(text), ...attachments.map(({ kind, name }) => `Attached: ${code(name ?? kind)}`)];
  }
  if (role === "assistant") return text ? ["## Assistant", closed(text), interrupted ? "_Stopped._" : ""] : [];
  if (role === "error") return [`**Failed:** ${code(text)}`];
  if (tool) return [`- ${code(tool.name)} ${code(tool.summary)}`];
  if (operation?.kind !== "command") return [];
  return [operation.line ? `Command: ${code(operation.line)}` : "", operation.state === "started" ? "" : quoted(text)];
}

/** A quotation keeps the headings and open fences of a text from running into what follows. */
function quoted(text: string): string {
  return text && text.trimEnd().split(/\r\n|\r|\n/).map((line) => `> ${line}`.trimEnd()).join("\n");
}

/**
 * A reply that broke off can end inside a code fence or a block of HTML, which would take in the rest of the file. Only
 * a parser can tell, since a fence in a list ends with its item. A reply that cannot be closed is quoted.
 */
function closed(reply: string): string {
  const markdown = reply.trimEnd();
  if (!/^ {0,3}(```|~~~|<)/m.test(markdown)) return markdown;
  const last = markdown.length > MAX_PARSED_LENGTH ? undefined : lastBlockOf(`${markdown}\n\n# Next`);
  if (last?.type === "heading") return markdown;
  const fence = last?.type === "code" && /`{3,}|~{3,}/.exec(last.raw)?.[0];
  return fence ? `${markdown}\n${fence}` : quoted(markdown);
}

/** The app's own parser will not do, since it takes HTML for text and other readers of the file do not. */
function lastBlockOf(markdown: string): Token | undefined {
  try {
    return new Lexer().blockTokens(markdown.replace(/\r\n?/g, "\n"), []).at(-1);
  } catch {
    return undefined; // nested deeper than the stack goes
  }
}

function code(text: string): string {
  const line = oneLine(text);
  const longest = line.match(/`+/g)?.reduce((most, run) => Math.max(most, run.length), 0) ?? 0;
  const [ticks, space] = ["`".repeat(longest + 1), longest > 0 ? " " : ""];
  return line && `${ticks}${space}${line}${space}${ticks}`;
}
