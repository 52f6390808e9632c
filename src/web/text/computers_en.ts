// The English texts for several computers, for what the phone stores, and for installing and sharing.

export const COMPUTERS_EN = {
  computers: {
    title: "Computers",
    all: "All",
    add: "Add a computer",
    addIntro: "On the other computer, run `bridge pair --qr --web`. Scan its code here, or paste its link.",
    trust: (host: string) =>
      `This app comes from ${host}. That computer is trusted with the keys to all that you add: whoever controls it can run commands on them too.`,
    wholeApp: "For all computers",
    remove: "Remove this computer",
    removeNote: (name: string) => `Unpair this device from ${name}? Its drafts are deleted too.`,
    gone: "This page is of a computer that this app is not paired with.",
    state: {
      online: "Connected",
      waiting: (count: number) => `${count} waiting`,
      unreachable: "Out of reach",
      hostDown: "No DSH",
      notPaired: "Not paired",
      outdated: "Needs an update",
    },
  },
  age: {
    asOf: (age: string) => `Last updated ${age}.`,
    seen: (age: string) => `Seen ${age}`,
    moments: "just now",
    minutes: (count: number) => `${count} min ago`,
    hours: (count: number) => `${count} h ago`,
    days: (count: number) => `${count} days ago`,
  },
  copies: {
    title: "Offline reading",
    on: "On",
    off: "Off",
    about:
      "The list and the conversations that you last read stay on this phone, so that the app opens at once. Off deletes them.",
    none: "This conversation is not stored on this phone. It loads when the computer is in reach.",
    unconfirmed: "This may no longer be waiting. You can answer once the computer confirms it.",
  },
  notYourDevice: "If it is not yours, revoke it on the computer with `bridge devices revoke`.",
  newVersion: "A new version of the app is ready.",
  signIn: "Sign in",
  install: {
    button: "Install the app",
    ios:
      "On an iPhone or iPad, notifications need the app on the Home Screen. Tap Share, then Add to Home Screen. Open it from there, and pair it with a new code.",
    other: "To install the app, choose Install or Add to Home Screen in the browser's menu.",
  },
  shared: {
    title: "Shared",
    pickSession: "Open a session to add this",
    add: "Add",
    notKept: "What was shared is too large",
    limits: "It can have four files of 64 MB in all, and 262,144 characters, if the phone has room.",
  },
};
