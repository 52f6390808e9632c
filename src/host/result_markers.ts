// DSH reports how a command ended, and that it has shortened a result, only in lines that it appends to the result's
// text. This splits those lines off. A command can print the same lines, so what they say is a claim, not a fact.

/** DSH shortens a text to 50,000 bytes or more by default. A notice after much less was printed by the command. */
export const MIN_SHORTENED_LENGTH = 4096;
/** The lines that say how a command ended are looked for in this many of the last characters. */
const STATUS_LENGTH = 1000;

const SPILL_NOTICE = new RegExp(
  String.raw`^\n\n\(Omitted (\d+) bytes\.(?: Omitted \d+ images\.)? Full formatted result stored at: ` +
    String.raw`(.{1,1024}[\\/]session-[0-9a-f]{12}[\\/][0-9a-f]{12}-[\w.~-]+\.txt)\. [^\n]{1,200}\)$`,
);
const streamNotice = (stream: string, followedBy: string) =>
  new RegExp(
    String.raw`\n\[output truncated; full output: (?:\(unavailable\)|(.{1,1024}[\\/]dsh-subprocess-[a-zA-Z0-9]{6}` +
      String.raw`[\\/]dsh-subprocess-\d+-\d+-[0-9a-f]{12}-${stream}\.log))\]\n?(?=${followedBy})`,
    "g",
  );
const STREAM_NOTICES = {
  stdout: streamNotice("stdout", String.raw`$|\[stderr\]\n`),
  stderr: streamNotice("stderr", "$"),
};
const EXIT = /(?<=^|\n)\[(?:exit code: (-?[1-9]\d{0,9})|killed by signal: (\w+))\]$/;
/** The `minimal` preset keeps one shell for all commands. A command that exits or times out ends that shell. */
const SHELL_EXIT = new RegExp(
  String.raw`(?<=^|\n)(?:\[shell (?:exited(?:: code (\d{1,10}))?|killed by signal: (\w+))\]\n)?` +
    String.raw`The persistent \w+ shell was reset;.*$`,
);
const NOTES = /(?<=^|\n)(?:\[(?:sandbox: .*|timed out after \d+ms)\](?:\n|$))+$/;
/** It tells the model how to ask for an approval, which is of no use to a person. */
const ESCALATION_HINT = /^\[sandbox: escalation available.*\n?/m;

/** A spill file is a temporary file in which DSH keeps the whole of a text that it has shortened. */
export interface Spill {
  path: string;
  omittedBytes: number;
}

interface ExitStatus {
  /** The output, up to DSH's lines. */
  body: string;
  /** DSH's lines that explain a failure: a timeout, or a refusal by the sandbox. */
  notes: string;
  /** 0 if the text names no other. Unset if the command did not end by itself. */
  exitCode?: number;
  signal?: string;
}

export function splitSpillNotice(text: string): { kept: string; spill?: Spill } {
  const at = text.endsWith(")") ? text.lastIndexOf("\n\n(Omitted ") : -1;
  const [, omitted, path] = at >= MIN_SHORTENED_LENGTH && SPILL_NOTICE.exec(text.slice(at)) || [];
  return path ? { kept: text.slice(0, at), spill: { path, omittedBytes: Number(omitted) } } : { kept: text };
}

/** `text` must be without its spill notice, which comes after the exit code. */
export function splitExitStatus(text: string): ExitStatus {
  if (!text.endsWith("]") && !text.endsWith(".")) return { body: text, notes: "", exitCode: 0 };
  const end = text.slice(-STATUS_LENGTH);
  const exit = EXIT.exec(end) ?? SHELL_EXIT.exec(end);
  const [exitLines = "", code = exit ? undefined : "0", signal] = exit ?? [];
  const [notes = ""] = NOTES.exec(end.slice(0, exit?.index)) ?? [];
  return {
    body: text.slice(0, text.length - exitLines.length - notes.length),
    notes: notes.replace(ESCALATION_HINT, ""),
    ...code && { exitCode: Number(code) },
    ...signal && { signal },
  };
}

/**
 * Finds the notice that follows a stream of which DSH has kept only the end. `body` must be without its exit status.
 * `path` is unset if DSH has no spill file of the stream.
 */
export function splitStreamNotice(
  body: string,
  stream: "stdout" | "stderr",
): { before: string; notice: string; path: string | undefined; after: string } | undefined {
  if (body.length < MIN_SHORTENED_LENGTH) return undefined;
  const match = [...body.matchAll(STREAM_NOTICES[stream])].at(-1);
  if (!match || match.index < MIN_SHORTENED_LENGTH) return undefined;
  const { index, 0: notice, 1: path } = match;
  return { before: body.slice(0, index), notice, path, after: body.slice(index + notice.length) };
}
