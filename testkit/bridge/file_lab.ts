// A lab whose session `s1` works in a real temporary folder, with shorthands for the requests about its files.
import { dirname, join } from "node:path";
import { FakeDsh, hostSession } from "../dsh/fake_dsh.ts";
import { tempDir } from "./cli.ts";
import { startLab } from "./lab.ts";

/** Makes files by their paths. A content of `{ link }` makes a link to that target, and `null` makes a folder. */
export function writeTree(folder, tree) {
  for (const [name, content] of Object.entries(tree)) {
    const path = join(folder, name);
    Deno.mkdirSync(content === null ? path : dirname(path), { recursive: true });
    if (content?.link && typeof content === "object") Deno.symlinkSync(content.link, path);
    else if (typeof content === "string") Deno.writeTextFileSync(path, content);
    else if (content) Deno.writeFileSync(path, content);
  }
}

/** `tree` goes into `folder`, which lies in the temporary folder `parent`. `dataDir` is relative to `folder`. */
export async function startFileLab(tree = {}, { dataDir = "../data" } = {}) {
  await using parts = new AsyncDisposableStack();
  const parent = parts.use(tempDir()).path;
  const folder = join(parent, "project");
  writeTree(folder, { "": null, ...tree });
  const dsh = new FakeDsh([hostSession("s1", { cwd: folder }), hostSession("s2", { cwd: join(folder, "sub") })]);
  const lab = parts.use(await startLab({ dsh, dataDir: join(folder, dataDir) }));
  const phone = await lab.pairPhone();
  const client = await fileClient(await phone.connect());
  const running = parts.move();
  return { ...client, lab, phone, parent, folder, [Symbol.asyncDispose]: () => running.disposeAsync() };
}

/** Each shorthand resolves to the payload of the answer, which has `code` and `message` if it is a refusal. */
export async function fileClient(socket, sessionId = "s1") {
  const send = async (type, fields) => (await socket.request(`c2s.${type}`, { sessionId, ...fields })).payload;
  const { rootRef } = await send("workspace.files.list");
  const ref = (path) => ({ kind: "workspace", rootRef, path });
  return {
    socket,
    send,
    ref,
    list: (path, more) => send("workspace.files.list", { rootRef, path, ...more }),
    search: (query, more) => send("workspace.files.search", { rootRef, query, ...more }),
    stat: (path) => send("file.stat", { ref: ref(path) }),
    text: (path, more) => send("file.text", { ref: ref(path), ...more }),
    open: (path, transferId = "t") => send("file.open", { ref: ref(path), transferId }),
    read: (offset, more) => send("file.read", { transferId: "t", offset, ...more }),
    close: (transferId = "t") => send("file.close", { transferId }),
  };
}

export function pathsOf({ entries, ...rest }) {
  return entries?.map(({ path }) => path) ?? rest;
}
