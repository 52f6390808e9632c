import assert from "node:assert/strict";
import { once } from "node:events";
import { closeSync, openSync, readFileSync, statSync, writeSync } from "node:fs";
import { join } from "node:path";
import { DshOutput } from "../../src/host/launch/output.ts";
import { MAX_LOG_BYTES } from "../../src/runtime/log.ts";
import { tempDir } from "../../testkit/bridge/cli.ts";
import { eventually } from "../../testkit/inbox.ts";

const URL_LINE = "dsh web: http://127.0.0.1:1/?token=SECRET (LAN: http://a:1/?Token=SECRET&b=1) 好\n";
const PRINTED_URL = "http://127.0.0.1:1/?token=SECRET";

Deno.test("DSH's log has no token and is bounded, and its URL outlasts the rotations", async () => {
  using dir = tempDir();
  const output = new DshOutput(dir.path);
  const path = (name) => join(dir.path, name);
  const writer = await output.startWriter();
  writer.ref();
  const exited = once(writer, "exit");
  try {
    writer.stdin.write(`\\n $HOME %s *\n${URL_LINE}`);
    await eventually(() => readFileSync(path("dsh.out"), "utf8").includes("好"));
    await output.moveUrlFromLog();
    assert.equal(
      readFileSync(path("dsh.out"), "utf8"),
      "\\n $HOME %s *\ndsh web: http://127.0.0.1:1/?token=… (LAN: http://a:1/?token=…&b=1) 好\n",
    );
    Deno.kill(writer.pid, "SIGTERM");
    writer.stdin.write(`${`${"x".repeat(3000)}\n`.repeat(400)}${"y".repeat(9000)}\nno end of line`);
  } finally {
    writer.stdin.end();
    await exited;
  }
  for (const name of ["dsh.out", "dsh.out.1", "dsh.url"]) {
    const { size, mode } = statSync(path(name));
    assert.deepEqual([name, size <= MAX_LOG_BYTES, mode & 0o777], [name, true, 0o600]);
  }
  assert.match(readFileSync(path("dsh.out"), "utf8"), /x\ny{4000}\nno end of line\n$/);
  assert.equal((await output.url()).href, PRINTED_URL);
});

Deno.test("the token is taken out of the log of a DSH that an earlier release started", async () => {
  using dir = tempDir();
  const output = new DshOutput(dir.path);
  const file = openSync(join(dir.path, "dsh.out"), "w");
  writeSync(file, `启动\n${URL_LINE}`);
  await output.moveUrlFromLog();
  writeSync(file, "later\n");
  closeSync(file);
  assert.equal(
    readFileSync(join(dir.path, "dsh.out"), "utf8"),
    `启动\n${URL_LINE.replaceAll("SECRET", "......")}later\n`,
  );
  assert.equal((await output.url()).href, PRINTED_URL);
});
