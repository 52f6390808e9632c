// What another app has shared with this one, until the person puts it in a message. The service worker receives it.
import { MAX_ATTACHMENTS, MAX_PROMPT_LENGTH } from "../../protocol/constants.ts";

/** Its key in IndexedDB. */
export const SHARED = "shared";
const MAX_BYTES = 64 * 1024 * 1024;

/** This object goes into IndexedDB as it is, so fields may be added but not changed. */
export interface Shared {
  text: string;
  files: File[];
  /** Nothing of it was kept. */
  isTooLarge?: boolean;
}

export const TOO_LARGE: Shared = { text: "", files: [], isTooLarge: true };

/** The form has the fields that the manifest's `share_target` names. */
export function sharedIn(form: FormData): Shared {
  const [title, text, url] = ["title", "text", "url"].map((name) => String(form.get(name) ?? "").trim());
  // Apps differ in where they put a link, and some repeat the title or the link in the text.
  const joined = [text?.includes(title ?? "") ? "" : title, text, text?.includes(url ?? "") ? "" : url];
  const files = form.getAll("files").filter((file): file is File => file instanceof File && file.name !== "");
  const shared = { text: joined.filter(Boolean).join("\n"), files };
  const bytes = files.reduce((sum, { size }) => sum + size, 0);
  const fits = shared.text.length <= MAX_PROMPT_LENGTH && files.length <= MAX_ATTACHMENTS && bytes <= MAX_BYTES;
  return fits ? shared : TOO_LARGE;
}
