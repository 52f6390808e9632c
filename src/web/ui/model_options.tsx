// The options of a `select` that chooses a model.
import type { SessionModels } from "../../protocol/objects.ts";

/** An option's value. Parsed as JSON, it gives the fields that `session.selectModel` takes. */
export function modelKey(provider: string, model: string): string {
  return JSON.stringify({ provider, model });
}

export function ModelOptions({ groups }: Pick<SessionModels, "groups">) {
  return (
    <>
      {groups.map((group) => (
        <optgroup key={group.id} label={group.name}>
          {group.models.map(({ id, name }) => <option key={id} value={modelKey(group.id, id)}>{name}</option>)}
        </optgroup>
      ))}
    </>
  );
}
