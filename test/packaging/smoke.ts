// Usage: deno task smoke [COMMAND [ARG…]]. Takes a built bridge through what a new user does, against the pinned DSH.
// Without a command it takes dist/bridge.js, with the flags that it ships with.
import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import { join, resolve } from "node:path";
import project from "../../deno.json" with { type: "json" };
import DENO_FLAGS from "../../packaging/deno_flags.json" with { type: "json" };
import { replaceProgram, ROOT, startCommand } from "../../testkit/bridge/cli.ts";
import { startStack } from "../../testkit/bridge/stack.ts";
import { eventually } from "../../testkit/inbox.ts";
import { installDsh } from "../../testkit/install.ts";
import { findProgram } from "../../testkit/system/programs.ts";
import { valueOf } from "../../testkit/v1/app.ts";
import { relayCommands } from "../../testkit/v1/relay_cli.ts";
import { bareMachine } from "./bare_machine.ts";
import { checkWebApp } from "./web_page.ts";

const BUNDLE = [Deno.execPath(), "run", "--quiet", ...DENO_FLAGS, join(ROOT, "dist/bridge.js")];

const passed = (step) => console.log(`smoke: ${step} ok`);

/** The command runs in another folder and with another PATH, so what it names is looked up here. */
function locate([program, ...args]) {
  const path = program.includes("/") ? resolve(program) : findProgram(program);
  assert(path && existsSync(path), `There is no program ${program}`);
  return [path, ...args.map((arg) => arg.includes("/") && existsSync(arg) ? resolve(arg) : arg)];
}

async function promptDirectly(stack) {
  const sessionId = await stack.session();
  await stack.turn(sessionId, "!say direct-reply");
  const { messages } = await stack.socket.open(sessionId);
  assert.partialDeepStrictEqual(messages.at(-1), { role: "assistant", text: "direct-reply" });
}

async function promptThroughRelay(app, cwd) {
  await eventually(async () => (await app.get("/devices")).online.includes("home"));
  const op = (name, args) => app.op("home", name, args).then(valueOf);
  const { sessionId } = await op("session.create", { cwd });
  const address = { kind: "session", sessionId };
  const stream = await app.follow("home", { op: "session.follow", args: { address, maxMessages: 40 } });
  await stream.next("chunk", ({ type }) => type === "snapshot");
  const content = [{ type: "text", text: "!say relayed-reply" }];
  await op("session.prompt", { requestId: "smoke", sessionId, mode: "queue", content });
  const { event } = await stream.next("chunk", ({ event }) => event?.type === "assistant/message");
  assert.partialDeepStrictEqual(event.data.message.content, [{ text: "relayed-reply" }]);
}

async function smoke([program, ...leading]) {
  // The npm package's launcher needs Node.
  using machine = bareMachine("node");
  replaceProgram((args, options) => machine.start(program, [...leading, ...args], options));

  const { code, stdout, stderr } = await startCommand(["--version"]).exited;
  assert.deepEqual(
    [code, stdout],
    [0, `${project.version}\n`],
    `This is not bridge ${project.version}: ${stdout}${stderr}`,
  );

  const relay = relayCommands(join(machine.path, "relay"));
  await using relayServer = await relay.serve();
  const { token } = await relay.json("issue-connector", "--name", "PC");
  const bridgeEnv = { BRIDGE_RELAY_URL: relay.url, BRIDGE_RELAY_TOKEN: token, BRIDGE_RELAY_DEVICE_ID: "home" };
  await using stack = await startStack({ bridgeEnv });
  passed("start and pair");

  await promptDirectly(stack);
  passed("prompt");
  await checkWebApp(stack.bridge.localUrl);
  passed("web page");
  await using app = await relay.phone();
  await promptThroughRelay(app, stack.dsh.project);
  passed("relay");
  assert.equal((await stack.cli.json("doctor")).ok, true);
  passed("doctor");
  const service = await startCommand(["service", "install", "--print"]).exited;
  assert.match(service.stdout, /[">]serve["<]/, service.stderr);
  passed("service file");

  for (const server of [stack.bridge, relayServer]) assert.equal((await server.stop()).code, 0, server.output.stderr);
  assert.deepEqual(readdirSync(machine.cwd), [], "It wrote into the folder that it was started in");
  passed("stop");
}

const command = locate(Deno.args.length ? Deno.args : BUNDLE);
await installDsh();
await smoke(command);
