// Makes transcript rows of the log events of slash commands and compactions, whoever has started them. They are `system`
// rows, so an app that knows nothing of `operation` shows them as it does context that DSH has added.
import * as z from "zod";
import { optionalText, type SessionEvent } from "../host/schemas.ts";
import type { Message, Operation } from "../protocol/objects.ts";

const Command = z.object({
  commandId: z.string(),
  name: optionalText,
  args: optionalText,
  kind: optionalText,
  text: optionalText,
});
const Compaction = z.object({
  compactionId: z.string(),
  summary: z.array(z.object({ text: optionalText })).default([]),
  error: z.union([z.string(), z.object({ message: z.string() }).transform(({ message }) => message)]).optional()
    .catch("DSH gave no reason."),
});

export type OperationRow = Message & { operation: Operation };

/** Undefined for any other event, and for the end of a compaction that has worked, whose summary is its last row. */
export function operationRow({ type, seq, time: ts, data }: SessionEvent): OperationRow | undefined {
  // The Android app skips a row that has no text.
  const row = (operation: Operation, text: string): OperationRow => {
    const label = operation.line?.split(/\s/, 1)[0] ?? operation.kind;
    return { seq, role: "system", text, context: { label }, operation, ts };
  };
  const command = type.startsWith("command/") && Command.safeParse(data).data;
  if (command) {
    const { commandId: id, name, args = "", kind, text = "" } = command;
    const line = name && `/${name}${args}`;
    const fields = { kind: "command", id, ...line && { line } } as const;
    if (type === "command/run") return row({ ...fields, state: "started" }, line ?? "");
    if (type === "command/done") return row({ ...fields, state: kind === "success" ? "ok" : "error" }, text);
  }
  const compaction = type.startsWith("compaction/") && Compaction.safeParse(data).data;
  if (!compaction) return undefined;
  const { compactionId: id, summary, error } = compaction;
  const as = (state: Operation["state"], text: string) => row({ kind: "compaction", id, state }, text);
  if (type === "compaction/start") return as("started", "Compacting the context.");
  if (type === "compaction/summary") return as("ok", summary.map(({ text }) => text ?? "").join(""));
  return type === "compaction/end" && error ? as("error", error) : undefined;
}
