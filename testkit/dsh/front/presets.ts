// The Remote API's agent presets. They are the host's, but current DSH calls the preset `code` by the name `ptc`.
import { Refusal } from "./errors.ts";

/** What a client calls the host's preset `id`. */
export function presetName(id, current) {
  return current && id === "code" ? "ptc" : id;
}

export async function listPresets({ upstream, current }) {
  const { presets, authorable } = await upstream.call("agentPreset.list");
  if (!current) return { presets, authorable };
  return { presets: presets.map(({ trust: _, id, ...preset }) => ({ id: presetName(id, current), ...preset })) };
}

/** The host's id for the preset that a client names. */
export async function hostPreset(mirror, agentPreset) {
  if (!mirror.current || agentPreset === undefined) return agentPreset;
  const available = (await listPresets(mirror)).presets.map(({ id }) => id);
  if (available.includes(agentPreset)) return agentPreset === "ptc" ? "code" : agentPreset;
  throw new Refusal("agent-preset/not-found", `There is no preset ${agentPreset}`, { agentPreset, available });
}
