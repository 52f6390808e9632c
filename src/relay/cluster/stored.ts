// Parses and validates the relay's records, which Redis holds as JSON.
import { parseJson } from "../../runtime/bytes.ts";
import { parseRecord, type Stored } from "../../store/records.ts";
import type { Kind } from "../server/records.ts";

export function read<K extends Kind | "audit">(kind: K, json: string): Stored<K> {
  return parseRecord(kind, parseJson(json));
}

export function readIfAny<K extends Kind>(kind: K, json: string | null): Stored<K> | undefined {
  return json === null ? undefined : read(kind, json);
}
