// Each test shows Deno's fault without the workaround, and then that the workaround fixes it. If only the first half
// fails after an upgrade of Deno, the workaround can go.
import assert from "node:assert/strict";
import { once } from "node:events";
import { closeSync, openSync, readFileSync, writeFileSync, writeSync } from "node:fs";
import { createServer as createHttpsServer } from "node:https";
import { createServer } from "node:net";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { fetchFailureOf } from "../../../src/runtime/workarounds/fetch_errors.ts";
import { checkKvPages } from "../../../src/runtime/workarounds/kv_pages.ts";
import { writeTextAt } from "../../../src/runtime/workarounds/write_at.ts";
import { ROOT, startDeno, tempDir } from "../../../testkit/bridge/cli.ts";
import { writeCertificate } from "../../../testkit/net/certificate.ts";

const HOST = "127.0.0.1";
const isLinux = Deno.build.os === "linux";

/** Starts a script in a Deno of its own. Its imports are relative to this file. */
function startScript(dir, text, { flags = ["-A"], ...options } = {}) {
  const path = join(dir.path, `${crypto.randomUUID()}.js`);
  writeFileSync(path, text.replaceAll('"../../../', `"${ROOT}/`));
  return startDeno(["run", "--quiet", "--no-config", "--unstable-kv", ...flags, path], options);
}

async function printedBy(dir, text, options) {
  const { code, stdout, stderr } = await startScript(dir, text, options).exited;
  assert.equal(code, 0, stderr);
  return JSON.parse(stdout);
}

Deno.test("writeSync ignores the position of a string, and writeTextAt does not", () => {
  using dir = tempDir();
  function afterTwoWrites(name, write) {
    const fd = openSync(join(dir.path, name), "w");
    for (const text of ["aa", "bb"]) write(fd, text, 0);
    closeSync(fd);
    return readFileSync(join(dir.path, name), "utf8");
  }
  assert.equal(afterTwoWrites("plain", writeSync), "aabb", "Deno now obeys the position");
  assert.equal(afterTwoWrites("fixed", writeTextAt), "bb");
});

Deno.test("under nohup, SIGHUP ends Deno unless onTerminalHangup has been called", async () => {
  using dir = tempDir();
  const run = (setUp) =>
    startScript(
      dir,
      `import { onTerminalHangup } from "../../../src/runtime/workarounds/hangup.ts";
      Deno.addSignalListener("SIGTERM", () => {});
      ${setUp};
      Deno.kill(Deno.pid, "SIGHUP");
      setTimeout(() => (console.log("alive"), Deno.exit(0)), WAIT_MS);`.replace("WAIT_MS", setUp ? "500" : "30000"),
      { via: ["nohup"] },
    ).exited;
  assert.equal((await run("")).stdout, "", "Deno now obeys nohup");
  assert.equal((await run("onTerminalHangup(() => Deno.exit(1))")).stdout, "alive\n");
});

Deno.test("node:https trusts the CA in DENO_CERT only with trustDenoCert", async () => {
  using dir = tempDir();
  const files = await writeCertificate(dir.path);
  const pem = { key: readFileSync(files.key), cert: readFileSync(files.cert) };
  const server = createHttpsServer(pem, (_, response) => response.end());
  await once(server.listen(0, HOST), "listening");
  const script = `
    import { get } from "node:https";
    import { trustDenoCert } from "../../../src/runtime/workarounds/deno_cert.ts";
    const isTrusted = (trust) => new Promise((resolve) =>
      get("https://${HOST}:${server.address().port}/", { ...trust, agent: false }, (reply) => resolve(!!reply.resume()))
        .on("error", () => resolve(false)));
    console.log(JSON.stringify({ plain: await isTrusted({}), fixed: await isTrusted(await trustDenoCert()) }));`;
  const trusted = await printedBy(dir, script, { env: { DENO_CERT: files.cert } }).finally(() => server.close());
  assert.deepEqual(trusted, { plain: false, fixed: true });
});

Deno.test("without all permissions, /proc is refused and readProcFiles reads it", { ignore: !isLinux }, async () => {
  using dir = tempDir();
  const script = `
    import { explainRefusedPath, readProcFiles } from "../../../src/runtime/workarounds/system_files.ts";
    const path = "/proc/" + Deno.pid + "/environ";
    const plain = await Deno.readTextFile(path).then(() => "read", ({ message }) => explainRefusedPath(message));
    const entries = (await readProcFiles(Deno.pid + "/environ")).get(path);
    console.log(JSON.stringify({ plain, fixed: entries.find((entry) => entry.startsWith("MARK=")) }));`;
  const { plain, fixed } = await printedBy(dir, script, {
    flags: ["--allow-env", "--allow-read", "--allow-run"],
    env: { MARK: "a b" },
  });
  assert.match(plain, /^The bridge may not open "\/proc\/\d+\/environ"/);
  assert.equal(fixed, "MARK=a b");
});

Deno.test("a failed fetch has no code, and fetchFailureOf tells from its words whether it may have been sent", async () => {
  const server = createServer((socket) => socket.once("data", () => socket.destroy()));
  await once(server.listen(0, HOST), "listening");
  const failureAt = (port) => fetch(`http://${HOST}:${port}/secret`, { method: "POST" }).catch((error) => error);
  const errors = [await failureAt(2), await failureAt(server.address().port)];
  server.close();
  assert.deepEqual(errors.flatMap(({ code, cause }) => code ?? cause?.code ?? []), [], "Deno now gives a code");
  const [refused, cut] = errors.map(fetchFailureOf);
  assert.deepEqual([refused.maybeSent, cut.maybeSent], [false, true]);
  assert.match(refused.reason, /refused/);
  assert.doesNotMatch(refused.reason + cut.reason, /secret/);
});

Deno.test("Deno KV panics on a damaged page, which checkKvPages finds first", async () => {
  using dir = tempDir();
  const path = join(dir.path, "kv.db");
  await printedBy(dir, `(await Deno.openKv(${JSON.stringify(path)})).close(); console.log(1);`);
  checkKvPages(path);
  {
    using db = new DatabaseSync(path);
    db.exec("PRAGMA wal_checkpoint(TRUNCATE)");
    const { page_size: size } = db.prepare("PRAGMA page_size").get();
    // KV reads its queue and its index of expiries in the background.
    const pages = db.prepare("SELECT rootpage FROM sqlite_master WHERE name LIKE '%queue%' OR name LIKE '%expir%'")
      .all();
    const fd = openSync(path, "r+");
    for (const { rootpage } of pages) writeTextAt(fd, "x".repeat(size), (rootpage - 1) * size);
    closeSync(fd);
  }
  assert.throws(() => checkKvPages(path), /damaged|malformed/);
  const opens = `await Deno.openKv(${JSON.stringify(path)}).catch(() => Deno.exit(0)); setTimeout(Deno.exit, 30000);`;
  assert.match((await startScript(dir, opens).exited).stderr, /panicked/, "Deno KV now survives a damaged page");
});

Deno.test("an HTTP server throws after a response on a bare stream, unless that has been given setTimeout", async () => {
  using dir = tempDir();
  const run = (stream) =>
    startScript(
      dir,
      `import { createServer } from "node:http";
      import { duplexPair } from "node:stream";
      import { withSetTimeout } from "../../../src/runtime/workarounds/stream_timeout.ts";
      const [clientEnd, serverEnd] = duplexPair();
      const server = createServer((_, response) => response.end(() => setTimeout(Deno.exit)));
      server.listen(0, "${HOST}", () => server.emit("connection", ${stream}));
      clientEnd.resume().write("GET / HTTP/1.1\\r\\nhost: a\\r\\n\\r\\n");`,
    ).exited;
  assert.match((await run("serverEnd")).stderr, /setTimeout is not a function/);
  assert.partialDeepStrictEqual(await run("withSetTimeout(serverEnd)"), { code: 0, stderr: "" });
});

Deno.test("a minified bundle cannot require a Node module if its stub is named $, unless there is a global", async () => {
  using dir = tempDir();
  const [entry, bundle] = ["entry.js", "bundle.js"].map((name) => join(dir.path, name));
  // The minifier gives the name that is used most the character that is used most.
  const calls = 'require("node:os");'.repeat(50);
  writeFileSync(join(dir.path, "package.cjs"), `${calls} exports.text = "${"$".repeat(5000)}";`);
  async function run(imports) {
    writeFileSync(entry, `${imports} import { text } from "./package.cjs"; console.log(text.length);`);
    const built = await startDeno(["bundle", "--quiet", "--no-config", "--minify", "--output", bundle, entry]).exited;
    assert.equal(built.code, 0, built.stderr);
    return await startDeno(["run", "--quiet", "--no-config", "-A", bundle]).exited;
  }
  assert.match((await run("")).stderr, /Dynamic require of "node:os"/, "Deno now finds the stub by any name");
  assert.equal((await run(`import "${ROOT}/src/runtime/workarounds/bundled_require.ts";`)).stdout.trim(), "5000");
});
