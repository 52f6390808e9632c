// Reads what is being typed in the message box: whether it is a slash command, and which menu it asks for. A phone's
// keyboard may put a capital first, and a Chinese one types full-width signs, so those count as the plain forms. In
// Chinese mode the slash key types "、", with which no sentence begins.

interface TypedCommand {
  name: string;
  /** What follows the name, without the space around it. */
  argument: string;
  /** As DSH wants it. */
  line: string;
}

/** The part of the text, from `start` to the caret, that a choice from the menu replaces. */
export interface MenuQuery {
  menu: "commands" | "mentions";
  query: string;
  start: number;
}

/** Two spaces after the name make a phone type a full stop, which is ignored. Undefined for any other text, such as one that begins with a path. */
export function commandIn(text: string): TypedCommand | undefined {
  const [, typed, rest = ""] = /^\s*[/／、]([\p{L}\d_-]{1,64})(?:(\s[^]*)|[.。!！?？]\s*)?$/u.exec(text) ?? [];
  if (!typed) return undefined;
  const [name, argument] = [plainName(typed), rest.trim()];
  return { name, argument, line: `/${name}${argument && ` ${argument}`}` };
}

export function menuQueryIn(beforeCaret: string): MenuQuery | undefined {
  const [, name] = /^\s*[/／、]([\p{L}\d_-]*)$/u.exec(beforeCaret) ?? [];
  if (name !== undefined) return { menu: "commands", query: plainName(name), start: 0 };
  // Chinese puts no space before a mention. Only what could be an e-mail address is passed over.
  const end = beforeCaret.slice(-1024);
  const [whole, quoted, bare] = /(?<![\w.])[@＠](?:"([^"\n]*)|([^\s"@＠]*))$/.exec(end) ?? [];
  if (whole === undefined) return undefined;
  return { menu: "mentions", query: quoted ?? bare ?? "", start: beforeCaret.length - whole.length };
}

/** The mention of a folder is left open, so that the menu goes on to what is in it. */
export function mentionOf({ path, kind }: { path: string; kind: "file" | "directory" }): string {
  const quote = /\s/.test(path) ? '"' : "";
  return kind === "directory" ? `@${quote}${path.replace(/\/?$/, "/")}` : `@${quote}${path}${quote} `;
}

function plainName(typed: string): string {
  return typed.normalize("NFKC").toLowerCase();
}
