// DSH has no file attachments, so a document travels in a prompt as a text block under a marker line. The marker is the
// one that the DeepPilot plugin uses, so that documents in histories which that plugin wrote are recognised too.
import { Buffer } from "node:buffer";
import * as z from "zod";
import { base64url, parseJson } from "../runtime/bytes.ts";
import { oneLine } from "../runtime/text.ts";

const Label = z.object({ name: z.string(), mediaType: z.string(), truncated: z.boolean().optional() });
export type DocumentLabel = z.infer<typeof Label>;

export function documentBlock({ name, mediaType, truncated, text }: DocumentLabel & { text: string }): string {
  const label = base64url(JSON.stringify({ v: 1, name, mediaType, ...truncated && { truncated } }));
  return `[DeepPilot document:${label}]\nAttached document: ${oneLine(name)}\n\n${text}`;
}

/** Undefined if the block is ordinary text. */
export function documentLabel(block: string): DocumentLabel | undefined {
  const label = /^\[DeepPilot document:([\w-]{1,65536})\]\nAttached document: /.exec(block)?.[1];
  return label ? Label.safeParse(parseJson(Buffer.from(label, "base64url").toString())).data : undefined;
}
