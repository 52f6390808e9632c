// The English texts for steering a session: commands, modes, background work, goals and scheduled tasks.

const counted = (count: number, one: string) => count > 0 && `${count} ${one}${count === 1 ? "" : "s"}`;

export const STEER_EN = {
  archivedNote: "This session is archived.",
  archivedForGood: "This session is archived, and this version of DSH cannot restore it.",

  commands: {
    menu: "Commands and skills",
    mentions: "Files and sessions",
    skill: "Skill",
    /** DSH describes its own commands in English, for its desktop page. */
    descriptions: {
      compact: "Summarise earlier messages to free context",
      export: "Save this session as Markdown or ZIP",
      feedback: "Record feedback on this session",
      goal: "Set or show the goal",
      permission: "Change the permission mode",
      plan: "Turn plan mode on or off",
    } as Record<string, string>,
    unknown: (name: string) => `This session has no command \`/${name}\`. Send it to the agent as text?`,
    sendAsText: "Send as text",
    tooLong: "A command can have at most 65,536 characters.",
    noFiles: (name: string) => `\`/${name}\` takes no attachments.`,
  },

  modes: {
    permission: "Permission mode",
    /** The name of each of DSH's own presets, and what it allows. */
    presets: {
      "read-only": ["Read only", "Asks before it changes anything."],
      "workspace-write": ["Project only", "Changes the project's files, and asks for anything more."],
      "danger-full-access": ["Full access", "Never asks. Runs anything, with all your access to the computer."],
      custom: ["Custom", "Set on the computer."],
    } as Record<string, [name: string, meaning: string]>,
    confirm: (name: string) =>
      `Switch to ${name}? The agent may then run any command and change any file on the computer, without asking you.`,
    switchTo: (name: string) => `Use ${name}`,
    plan: "Plan",
    planMode: "Plan mode",
    planPending: (isOn: boolean) => `Plan mode ${isOn ? "starts" : "ends"} with the turn's next step.`,
    planNote: "Plan mode asks the agent to plan first. Only the permission mode keeps it from making changes.",
  },

  compaction: {
    gauge: (percent: string) => `Context ${percent} full`,
    tokens: (used: string, all: string) => `${used} of ${all} tokens`,
    about: "Compacting replaces earlier messages with a summary for the model. You can still read them here.",
    compact: "Compact now",
    afterTurn: "This is possible once the turn has ended.",
    started: "Compacting the context",
    unfinished: "Compacting began, and has not been seen to end.",
    ok: "Context compacted",
    error: "Compacting failed",
  },

  background: {
    title: "Background work",
    counts: (jobs: number, subagents: number) =>
      [counted(jobs, "job"), counted(subagents, "subagent")].filter(Boolean).join(", "),
    none: "Nothing has run in the background.",
    jobs: "Jobs",
    subagents: "Subagents",
    subagent: "Subagent",
    status: { running: "Running", stopping: "Stopping", completed: "Ended", killed: "Stopped", failed: "Failed" },
    output: "Output",
    noOutput: "No output yet.",
    gap: "Earlier output is left out.",
    askNote: "This DSH lets only the agent read or stop a job. These buttons send it a message that asks it to.",
    askOutput: "Ask for output",
    askStop: "Ask to stop",
    outputPrompt: (id: string) => `Show me the new output of background job ${id} (use job_output).`,
    stopPrompt: (id: string) => `Stop background job ${id} (use job_kill).`,
    began: (age: string) => `began ${age}`,
    starter: "Go to where it began",
    open: "Open its conversation",
    parent: "Subagent of",
    oneShot: "This subagent takes no messages, and stops only with its session's turn.",
  },

  goal: {
    title: "Goal",
    objective: "Objective",
    limit: "Round limit",
    about: (rounds: number) =>
      `The agent starts at once, and takes turn after turn until it is done, or has had ${counted(rounds, "round")}.`,
    badLimit: (least: number) => `The round limit must be a whole number, at least ${least}.`,
    round: (round: number, limit: number) => `Round ${round} of ${limit}`,
    phases: {
      active: "Active",
      waiting: "Waits to be resumed",
      paused: "Paused",
      blocked: "Blocked",
      complete: "Complete",
    },
    set: "Set a goal",
    start: "Start",
    another: "New goal",
    pause: "Pause",
    resume: "Resume",
    clear: "Clear",
    clearNote: "Clear this goal? A turn that is running goes on.",
    turnGoesOn: "The turn that is running goes on. Stop ends it.",
    outOfRounds: "It has used all its rounds. Raise the limit to resume it.",
    changed: "The goal was changed elsewhere meanwhile. Look at it, and try again.",
    inDoubt: "Not known whether this went through. Trying again is safe.",
  },

  schedules: {
    title: "Scheduled tasks",
    none: "Nothing is scheduled. To make a task, tell the agent what to do and when.",
    more: (count: number) => `DSH's own page has ${counted(count, "more task")}.`,
    olderDsh: "Pausing a task, or running it now, needs DSH 0.2.2 or later.",
    needsAllScopes: "Only a device with every permission may see scheduled tasks.",
    next: (time: string) => `Next run ${time}`,
    lastRun: (time: string) => `Last run ${time}`,
    paused: "Paused",
    ended: "Ended",
    once: "Once",
    every: (interval: string) => `Every ${interval.replace(/^1 /, "")}`,
    daily: (time: string) => `Every day at ${time}`,
    weekly: (days: string[], time: string) => `Every ${days.join(", ")} at ${time}`,
    rule: (rule: string) => `By the rule ${rule}`,
    targets: { new: "A new session for each run", new_once: "A new session, kept for later runs" },
    wholePrompt: "Show the whole prompt",
    run: "Run now",
    justRan: "This task is running, or has only just run. Try again in a minute.",
    delete: "Delete",
    deleteNote: "Delete this task? It will not run again. Its sessions stay.",
  },
};
