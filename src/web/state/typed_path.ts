// Reads the path of a folder as a person types or pastes it.

/** Full-width letters, digits and path punctuation. Brackets and commas are left, since real names often have them. */
const FULL_WIDTH = /[～／＼．＿－０-９Ａ-Ｚａ-ｚ]/g;

/**
 * Splits what was typed into the folder to list, and the start of a name in it. A relative path starts from `from`.
 * Neither `from` nor `home` is cleaned, so a folder with any name can still be reached by tapping.
 */
export function readTypedPath(
  typed: string,
  { from, home }: { from: string; home: string },
): [folder: string, name: string] {
  let path = typed.replace(/^[\s"'`“”‘’「]+|[\s"'`“”‘’」]+$/g, "").replace(FULL_WIDTH, (it) => it.normalize("NFKC"));
  // A Chinese keyboard gives 、 for the slash key. Within a name it is punctuation, so only the start of a path tells.
  if (/^~?、/.test(path)) path = path.replaceAll("、", "/");
  path = path.replace(/(^|\/)。+/g, (dots) => dots.replaceAll("。", "."));
  // Where paths have slashes, a backslash comes from a shell, and escapes the next character.
  path = home.startsWith("/") ? path.replace(/\\(.)/g, "$1") : path.replaceAll("\\", "/");
  path = path.replace(/(^~|(^|\/)\.\.?)$/, "$&/");
  const at = path.lastIndexOf("/") + 1;
  const folder = path.slice(0, at);
  const whole = folder.startsWith("~/")
    ? childPath(home, folder.slice(2))
    : /^([a-z]:)?\//i.test(folder)
    ? folder
    : childPath(from, folder);
  return [whole, path.slice(at)];
}

export function childPath(folder: string, name: string): string {
  return name ? `${folder.replace(/[/\\]$/, "")}/${name}` : folder;
}
