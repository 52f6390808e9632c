// The English texts for the list of sessions, its search and archive, and for starting, forking and exporting a
// session.

export const LIST_EN = {
  list: {
    needs: { waiting: "Waiting", working: "Working", failed: "Failed", unseen: "Unseen" },
    finished: "Finished",
    markSeen: "Mark all as seen",
  },

  hits: {
    title: "In conversations",
    start: "Search them",
    searched: (count: string, all: string) => `Searched ${count} of ${all}`,
    goOn: "Go on",
    none: "No message matches.",
    tooMany: "No more results are shown. Add a word to narrow the search.",
    unreadable: (count: number) => `DSH could not read ${count} of the sessions.`,
  },

  archiveList: {
    title: "Archived sessions",
    empty: "No session is archived.",
    restore: "Restore",
    cannotRestore: "This version of DSH cannot restore a session. You can still read and export these.",
  },

  fork: {
    title: "Fork from a turn",
    about:
      "The new session has the conversation up to the end of the turn that you choose. Files are not changed back.",
    none: "No turn has finished yet.",
  },

  export: {
    title: "Export",
    markdown: ["Markdown", "The conversation, to read"],
    zip: ["ZIP", "DSH's whole log"],
  },

  start: {
    options: "Options",
    preset: "Preset",
    usual: "Default",
    /** DSH names and describes its own presets only in Chinese. */
    presets: {
      standard: ["Standard", "The full coding agent."],
      ptc: ["Code", "Like Standard, but it calls its tools from programs that it writes."],
      minimal: ["Minimal", "Only a shell and an editor. It has no plan mode."],
      cordis: ["Creator", "For making presets and plugins for DSH."],
    } as Record<string, [name: string, meaning: string]>,
    notSet: (cause: string) => `The session was not opened, because an option could not be set. ${cause}`,
    folderGone: "Its folder is gone",
    typeFolder: "A path, or a new folder's name",
    showHidden: "Show hidden folders",
    noFolder: (path: string) => `${path} does not exist, or cannot be read.`,
    makeFolder: (name: string) => `Make the folder “${name}”`,
  },
};
