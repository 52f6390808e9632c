// The links in a reply. A web or mail address opens outside the app, a path opens that file in the app, and any other
// target is no link at all.
import { type ComponentChild, createContext } from "preact";
import { useContext } from "preact/hooks";
import { go, hashAt } from "../state/route.ts";
import { fileInCode, fileInLink, type FileMention, splitAtFiles } from "./file_mentions.ts";

export type HashOfFile = (path: string, line?: number) => string | undefined;

export const FileHashes = createContext<HashOfFile | undefined>(undefined);

export function linkTo(target: string, content: ComponentChild): ComponentChild {
  if (/^(https?:\/\/|mailto:)/i.test(target)) {
    return <a href={target} target="_blank" rel="noopener noreferrer">{content}</a>;
  }
  return linkToFile(fileInLink(target), content);
}

export function linkedCode(code: string): ComponentChild {
  return /^https?:\/\/\S+$/.test(code) ? linkTo(code, code) : linkToFile(fileInCode(code), code);
}

export function linkedText(text: string): ComponentChild {
  return splitAtFiles(text).map((part) => linkToFile(part.file, part.text));
}

function linkToFile(file: FileMention | undefined, content: ComponentChild): ComponentChild {
  return file ? <FileLink file={file}>{content}</FileLink> : content;
}

function FileLink({ file, children }: { file: FileMention; children: ComponentChild }) {
  const hash = useContext(FileHashes)?.(file.path, file.line);
  if (!hash) return <>{children}</>;
  function onClick(event: MouseEvent) {
    // With one of these keys, the browser opens the link in a new tab or window.
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(hash as string);
  }
  return <a href={hashAt(hash)} onClick={onClick}>{children}</a>;
}
