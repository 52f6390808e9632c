import assert from "node:assert/strict";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { Command, Option } from "commander";
import { parseList } from "../../src/cli/flags.ts";
import { stablePathFolders } from "../../src/cli/service/search_path.ts";
import { recordFlags, recordVariables } from "../../src/cli/service/settings.ts";
import { tempDir } from "../../testkit/bridge/cli.ts";
import { writeProgram } from "../../testkit/system/service.ts";

function parsed(...args) {
  return new Command().exitOverride()
    .option("--name <name>", "", "usual").option("--on").option("--no-off").option("--both").option("--no-both")
    .option("--key <file>").option("--item <id>", "", parseList).option("--maybe [level]")
    .addOption(new Option("--run <command>").env("NO_SUCH_RUN"))
    .addOption(new Option("--to <url>").env("NO_SUCH_TO"))
    .parse(args, { from: "user" });
}

Deno.test("flags of every kind parse again to what was given, and defaults are not recorded", () => {
  assert.deepEqual(recordFlags(parsed(), {}), { plain: [], secret: {} });
  const lines = [
    ["--name", "--on", "--no-off", "--both", "--item", "-a,b", "--item=c", "--maybe"],
    ["--name=", "--on", "--both", "--no-both", "--maybe=-1", "--run", "npx -y @deepseek-ai/dsh web --port 4000"],
  ];
  for (const line of lines) {
    assert.deepEqual(parsed(...recordFlags(parsed(...line), {}).plain).opts(), parsed(...line).opts());
  }
});

Deno.test("files are recorded by their absolute paths", () => {
  assert.deepEqual(recordFlags(parsed("--key=~/k"), {}).plain, [`--key=${join(homedir(), "k")}`]);
  assert.deepEqual(recordFlags(parsed("--key=k"), {}).plain, [`--key=${resolve("k")}`]);
});

Deno.test("a command or an address that may hold a secret is kept apart", () => {
  const commands = ["K=v dsh", "run --api-key v", "run sk-v", "run http://u:v@h", "run 0a1b2c3d4e5f6a7b8c9d0e"];
  for (const command of commands) {
    assert.deepEqual(recordFlags(parsed("--run", command), {}), { plain: [], secret: { NO_SUCH_RUN: command } });
  }
  for (const url of ["https://u:v@h", "https://h/v1/0a1b2c3d4e5f6a7b8c9d0e/chat"]) {
    assert.deepEqual(recordFlags(parsed("--to", url), {}).plain, []);
  }
});

Deno.test("variables are recorded, kept apart, or named as left out", () => {
  const plain = { LANG: "zh_CN.UTF-8", no_proxy: "a,b", HTTP_PROXY: "http://h:1", DSH_TELEMETRY_DISABLED: "1" };
  const secret = { https_proxy: "u:v@h:1", DEEPSEEK_BASE_URL: "https://h/?key=v" };
  const ignored = { BRIDGE_RELAY_TOKEN: "v", TERM: "xterm", DENO_CERT: "" };
  assert.deepEqual(
    recordVariables({ ...plain, ...secret, ...ignored, DSH_HOME: "~/d", DEEPSEEK_API_KEY: "v", GH_TOKEN: "v" }),
    { plain: { ...plain, DSH_HOME: join(homedir(), "d") }, secret, omitted: ["DEEPSEEK_API_KEY", "GH_TOKEN"] },
  );
});

Deno.test("the PATH loses relative and temporary folders, unless a program comes from one", () => {
  using dir = tempDir();
  const at = (path) => join(dir.path, path);
  for (const path of ["_npx/1/node_modules/.bin/dsh", "later/dsh", "v20/bin/node"]) writeProgram(at(path));
  Deno.mkdirSync(at("fnm_multishells"));
  Deno.symlinkSync(at("v20"), at("fnm_multishells/1"));
  const unstable = ["", ".", "bin", "/p/node_modules/.bin", "/h/.npm/_npx/2/bin", "/h/deno/node_compat_bin"];
  const path = [
    ...unstable,
    at("_npx/1/node_modules/.bin"),
    at("later"),
    at("fnm_multishells/1/bin"),
    "/x",
    "/bin",
    "/x/",
  ];
  assert.deepEqual(
    stablePathFolders(path.join(":"), ["dsh", "node"]),
    [at("_npx/1/node_modules/.bin"), at("v20/bin"), "/x", "/bin", "/usr/bin"],
  );
});
