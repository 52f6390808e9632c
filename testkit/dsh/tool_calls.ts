// Helpers for the tests that fetch a tool call's detail, output and diff, as a phone does.

/** The three requests for one call. `address` has its `sessionId`, `seq` and `callId`. */
export function fetcherOf(socket, address) {
  const ask = (name, offset) => socket.ask(`c2s.session.${name}`, { ...address, offset }, `s2c.session.${name}`);
  async function pagesOf(name) {
    const pages = [await ask(name)];
    while (pages.at(-1).nextOffset !== undefined) pages.push(await ask(name, pages.at(-1).nextOffset));
    return pages;
  }
  return {
    address,
    detail: () => ask("toolDetail"),
    outputPage: (offset) => ask("toolOutput", offset),
    /** The last page's fields, with the text of all `pages`. */
    async output() {
      const pages = await pagesOf("toolOutput");
      return { ...pages.at(-1), text: pages.map(({ text }) => text).join(""), pages };
    },
    diffPages: () => pagesOf("toolDiff"),
    /** Each line with a sign before it, and a backslash after it if it lacks its line break. */
    async diff() {
      const signs = { header: "@", added: "+", removed: "-", context: " " };
      return (await pagesOf("toolDiff")).flatMap(({ lines }) => lines)
        .map(({ kind, text, noNewline }) => `${signs[kind]}${text}${noNewline ? "\\" : ""}`);
    },
  };
}
