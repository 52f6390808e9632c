// The Remote API endpoints behind the "@" menu of a message box: files and other sessions. The host has both.

export function mentions(mirror) {
  const { upstream, current } = mirror;
  return {
    "fileReferences/list": (args, { signal }) => upstream.call("fileReferences/list", { args }, { signal }),
    async "sessionReferenceResolver/candidates"(args, { signal }) {
      const candidates = await upstream.call("sessionReferenceResolver/candidates", { args }, { signal });
      if (!current) return candidates;
      const { cwd } = await mirror.exclusive(() => mirror.row(args.agentId));
      return candidates.map((candidate) => ({ ...candidate, sameWorkspace: !!cwd && candidate.cwd === cwd }));
    },
  };
}
