// The `bridge` command line: defines the commands, runs the one that is asked for, and turns errors into exit codes.
// Start here to add a command.
import { Command, CommanderError } from "commander";
import { runningAdmin, withAccess } from "../daemon/admin/client.ts";
import type { WebAppSource } from "../net/web_app.ts";
import type { Scope } from "../protocol/constants.ts";
import { messageOf, oneLine, withoutTokens } from "../runtime/text.ts";
import { UsageError } from "../runtime/usage_error.ts";
import { VERSION } from "../runtime/version.ts";
import { explainRefusedPath } from "../runtime/workarounds/system_files.ts";
import { dataDirFlag, flag, jsonFlag, parseDshUrl, parsePath, parseScopes, scopesArgument } from "./flags.ts";
import { open } from "./open.ts";
import { pair } from "./pair.ts";
import { addRelayCommands } from "./relay/commands.ts";
import { deviceReport, pushTestReport } from "./reports.ts";
import { addRunningCommands } from "./running/commands.ts";
import { addPortFlags, addServeFlags } from "./serve/flags.ts";
import { addServiceCommands } from "./service/commands.ts";
import { parseTime } from "./times.ts";

const EXIT = { ok: 0, failure: 1, misuse: 2 };

interface Flags {
  dataDir: string;
  json?: boolean;
}

const fromSource: WebAppSource = async () => (await import("./web_build.ts")).buildWebApp();

/** Runs one command line and returns its exit code. */
export async function run(args: string[], webApp = fromSource): Promise<number> {
  try {
    await parse(args, webApp);
    return EXIT.ok;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.ok : EXIT.misuse;
    console.error(`error: ${explainRefusedPath(oneLine(messageOf(error)))}`);
    return error instanceof UsageError ? EXIT.misuse : EXIT.failure;
  }
}

/** In a terminal, a line without a command means `serve`. Elsewhere it does not, so no pairing code gets into a log. */
async function parse(args: string[], webApp: WebAppSource): Promise<void> {
  const [first] = args;
  const startsWithFlag = first !== undefined && /^-(?!(h|V|-|-help|-version)$)/.test(first);
  const impliesServe = (first === undefined || startsWithFlag) && Deno.stdout.isTerminal();
  const bridge = program(webApp, { offersPairing: impliesServe });
  const name = startsWithFlag && commandIn(args, bridge);
  if (name) throw new UsageError(`Flags come after the command's name, as in \`bridge ${name} --data-dir DIR\``);
  if (startsWithFlag && !impliesServe) {
    throw new UsageError("Outside a terminal, flags come after a command's name, as in `bridge serve --data-dir DIR`");
  }
  await bridge.parseAsync(impliesServe ? ["serve", ...args] : args, { from: "user" });
}

/** The first argument that names a command, and is not the value of one of `serve`'s flags. */
function commandIn(args: string[], { commands }: Command): string | undefined {
  const named = (word: string) => commands.find((it) => it.name() === word);
  const takesValue = (word?: string) => named("serve")?.options.some(({ long, required }) => required && long === word);
  return args.find((arg, at) => named(arg) && !takesValue(args[at - 1]));
}

/** Puts an error of Commander's on one line, without tokens, and points to --help where that would help. */
function formatUsageError(text: string): string {
  const advice = /^error: (unknown|too many|missing|required)(?!.*Did you mean)|argument missing/s.test(text)
    ? " (--help shows the usage)"
    : "";
  return `${oneLine(withoutTokens(text))}${advice}\n`;
}

export function program(webApp: WebAppSource, firstRun: { offersPairing: boolean }): Command {
  const bridge = new Command("bridge")
    .description(
      "Puts a DeepSeek Harness (DSH) coding agent on your phone.\n" +
        "In a terminal, plain `bridge` serves, and shows a code if no phone is paired.",
    )
    .version(VERSION)
    .enablePositionalOptions()
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ outputError: (text, write) => write(formatUsageError(text)) })
    .exitOverride();
  const command = (name: string, description: string) =>
    bridge.command(name).description(description).addOption(dataDirFlag());

  addServeFlags(command("serve", "serve phones, and start DSH if it is not running"))
    // Loaded on demand, so that the other commands start without the server's libraries.
    .action(async (flags) => (await import("./serve/serve.ts")).serve(flags, webApp, firstRun));

  command("pair", "make a single-use pairing link")
    .addOption(flag("--qr", "show it as a QR code too"))
    .addOption(flag("--web", "show the link for the web app, which needs nothing installed"))
    .addOption(jsonFlag())
    .addOption(flag("--wait", "wait, and say which device paired"))
    .addOption(flag("--scopes <list>", "the most that the device may get (default: all)").argParser(parseScopes))
    .action(pair);

  // The flags of `devices` are accepted anywhere on the line, so its subcommands can use them too.
  const devices = command("devices", "list the paired devices")
    .addOption(jsonFlag())
    .enablePositionalOptions(false)
    .action(async ({ dataDir, json }: Flags) => {
      const list = await withAccess(dataDir, (admin) => admin.devices());
      console.log(json ? JSON.stringify(list) : deviceReport(list));
    });
  // One id in 64 starts with a hyphen, and must not be taken for a flag.
  const deviceCommand = (name: string, description: string) =>
    devices.command(name).description(description).allowUnknownOption()
      .argument("<id>", "the device's id, or the start of it");
  deviceCommand("revoke", "unpair a device and close its connections").action(async (id: string) => {
    const { dataDir, json } = devices.opts<Flags>();
    const device = await withAccess(dataDir, (admin) => admin.revoke(id));
    console.log(json ? JSON.stringify(device) : `Revoked ${device.deviceName} (${device.deviceId}).`);
  });
  deviceCommand("scopes", "set what a device may do").addArgument(scopesArgument())
    .action(async (id: string, scopes: Scope[]) => {
      const { dataDir, json } = devices.opts<Flags>();
      const device = await withAccess(dataDir, (admin) => admin.setScopes({ id, scopes }));
      console.log(json ? JSON.stringify(device) : `${device.deviceName} now has: ${scopes.join(", ")}.`);
    });

  const time = (name: string, description: string) =>
    flag(`--${name} <time>`, description).argParser((text) => parseTime(text));
  command("audit", "list what devices did: pairings, answers, commands, prompts and downloads")
    .addOption(jsonFlag())
    .addOption(flag("--device <id>", "only this device: its name, or the start of its id"))
    .addOption(flag("--session <id>", "only this session: its id, or the start of it"))
    .addOption(time("since", "from this time on, such as 2h, 3d, yesterday, 14:30 or 2027-01-31"))
    .addOption(time("until", "up to and including this time"))
    .action(async (flags) => (await import("./audit.ts")).audit(flags));

  const push = command("push", "check offline notifications").addOption(jsonFlag()).enablePositionalOptions(false);
  push.command("test").description("send one notification, and show the provider's answer").allowUnknownOption()
    .argument("[device]", "the device's id, or the start of it (default: every device that has registered)")
    .action(async (id: string | undefined) => {
      const { dataDir, json } = push.opts<Flags>();
      const tests = await runningAdmin(dataDir).testPush(id);
      console.log(json ? JSON.stringify(tests) : pushTestReport(tests));
      if (!tests.every(({ sent }) => sent)) throw new Error("Not every notification was sent.");
    });

  command("attach", "use another DSH, or log in to it again")
    .argument("<url...>", "the URL that `dsh web` prints, in quotes")
    .addOption(jsonFlag())
    .action(async (words: string[], { dataDir, json }: Flags) => {
      const dsh = await runningAdmin(dataDir).attach(parseDshUrl(words.join(" ")));
      if (!dsh.connected) throw new Error(`The bridge now uses ${dsh.url}, but is not connected yet: ${dsh.error}`);
      console.log(json ? JSON.stringify(dsh) : `Attached to DSH at ${dsh.url} (${dsh.api}).`);
    });
  command("join", "get an address at your own relay, which phones can reach from anywhere")
    .argument("<link...>", "the joinUrl that `bridge relay issue-connector` prints, or - to read it from stdin")
    .addOption(jsonFlag())
    .action(async (words, flags) => (await import("./join.ts")).join(words, flags));
  command("leave", "forget that relay").addOption(jsonFlag())
    .action(async (flags) => (await import("./join.ts")).leave(flags));
  command("open", "open DSH's web page in a browser").action(open);

  command("pause", "close every connection and refuse new ones").action(async ({ dataDir }: Flags) => {
    await withAccess(dataDir, (admin) => admin.setPaused(true));
    console.log("Paused. No phone can connect or pair until `bridge resume`.");
  });
  command("resume", "allow connections again").action(async ({ dataDir }: Flags) => {
    await withAccess(dataDir, (admin) => admin.setPaused(false));
    console.log("Resumed. Phones can connect again.");
  });

  addRunningCommands(bridge);
  addPortFlags(
    command("doctor", "check each link from DSH to the phone, and say what to fix").addOption(jsonFlag())
      .optionsGroup("To try while no bridge runs:")
      .addOption(flag("--dsh-url <url>", "the URL that `dsh web` prints")),
  )
    .action(async (flags) => (await import("./doctor/doctor.ts")).doctor(flags));
  command("backup", "write the identity, the pairings and the prompt journal to a file")
    .argument("<file>", "a new file, or an earlier backup", parsePath).addOption(jsonFlag())
    .action(async (file, flags) => (await import("./backup.ts")).backup(file, flags));
  command("restore", "take them from such a file, while no bridge runs")
    .argument("<file>", "the backup", parsePath).addOption(jsonFlag())
    .addOption(flag("--force", "even over a data directory that has paired devices, or is damaged"))
    .action(async (file, flags) => (await import("./backup.ts")).restore(file, flags));
  addServiceCommands(bridge);
  addRelayCommands(bridge);
  return bridge;
}
