// Defines `bridge relay` and its subcommands, which run a relay or administer its tokens, pairing codes and desktops.
import type { Command } from "commander";
import * as z from "zod";
import { Label } from "../../relay/reach/wire.ts";
import type { RelayAdmin } from "../../relay/server/admin.ts";
import { Name, PairCode } from "../../relay/server/api.ts";
import { UNNAMED } from "../../relay/server/pairing.ts";
import { UsageError } from "../../runtime/usage_error.ts";
import { dataDirFlag, flag, parseList, parsePath, parseWith } from "../flags.ts";
import { addRelayFlags } from "./flags.ts";
import { parseRedisUrl } from "./redis_url.ts";
import { dirOf, storageOf } from "./storage.ts";

const parseName = parseWith(Name.pipe(z.string().min(1, "It is empty")));

export function addRelayCommands(bridge: Command): void {
  const relay = bridge.command("relay").description("run a relay on a server, or administer one");
  const command = (syntax: string, description: string, parent = relay) =>
    parent.command(syntax).description(description).addOption(dataDirFlag())
      .addOption(flag("--db <file>", "keep the records in the folder <file>.d instead").argParser(parsePath))
      .addOption(flag("--redis-url <url>", "keep them in Redis or Valkey instead, as one of several nodes"))
      .addOption(flag("--json", "changes nothing: the output is always JSON").hideHelp());

  addRelayFlags(command("serve", "serve computers and phones"))
    .action(async (flags, self) => (await import("./serve.ts")).serveRelay(storageOf(self), flags));
  const service = relay.command("service").description("keep the relay running under systemd, from boot on");
  addRelayFlags(
    command("install", "as root: run `relay serve` with these flags, as a user of its own", service)
      .addOption(flag("--print", "show the unit, and change nothing")),
  ).action(async (_, self) => (await import("./service/install.ts")).install(self));
  service.command("uninstall").description("as root: stop the service and remove it, but keep the records")
    .action(async () => (await import("./service/uninstall.ts")).uninstall());
  command("migrate", "copy a stopped relay's records to --redis-url").action(async ({ redisUrl }, self) => {
    if (redisUrl === undefined) throw new UsageError("Give --redis-url");
    const redis = parseRedisUrl(redisUrl);
    print(await (await import("./admin.ts")).migrate(dirOf(self), redis));
  });

  const administer = async (self: Command, method: keyof RelayAdmin, argument: unknown) =>
    (await import("./admin.ts")).administer(storageOf(self), method, argument);
  /** Prints the method's result. */
  const run = async <M extends keyof RelayAdmin>(self: Command, method: M, argument?: Parameters<RelayAdmin[M]>[0]) => {
    const result = await administer(self, method, argument);
    print(result);
    if ("reason" in result) throw new Error(String(result.reason));
  };
  const name = (description: string) => flag("--name <name>", description).argParser(parseName);
  const desktop = () => flag("--desktop <id>", "let it use only this desktop (repeatable)").argParser(parseList);

  command("issue-connector", "make a token and a join link for a computer")
    .addOption(name("what to call it in lists").makeOptionMandatory())
    .addOption(flag("--label <label>", "the first part of its address (default: random)").argParser(parseWith(Label)))
    .action(async ({ name, label }, self) => {
      const issued = await administer(self, "issueConnector", { name, label });
      print(issued);
      if ("joinUrl" in issued) return;
      console.error(
        "note: This token is for --relay-url. A link for `bridge join` needs `relay serve --domain` first.",
      );
    });
  command("issue-device", "make a token for a phone, without pairing")
    .addOption(name("a label for it").makeOptionMandatory()).addOption(desktop())
    .action(({ name, desktop }, self) => run(self, "issueDevice", { name, desktops: desktop }));
  command("pair-start", "make a pairing code, as a phone would").addOption(name("the phone's label").default(UNNAMED))
    .action(({ name }, self) => run(self, "pairStart", { name }));
  command("pair-approve", "let the phone that shows this code claim a token")
    .argument("<code...>", "its six digits")
    .addOption(name("a label instead of the phone's own")).addOption(desktop())
    .addOption(flag("--by <name>", "who approves").default("admin").argParser(parseName))
    .action((words: string[], { name, by, desktop }, self) => {
      const { data: code } = PairCode.safeParse(words.join(""));
      if (!code) throw new UsageError("A pairing code has six digits");
      return run(self, "pairApprove", { code, name, by, desktops: desktop });
    });

  const lists = { pending: "pairing codes", devices: "phones", connectors: "connectors", desktops: "desktops" };
  for (const [method, what] of Object.entries(lists)) {
    command(method, `list the ${what}`).action((_, self) => run(self, method as keyof typeof lists));
  }
  command("audit", "list the latest requests, newest first")
    .addOption(flag("--limit <count>", "how many").default(50).argParser(parseWith(z.coerce.number().int().min(1))))
    .action(({ limit }, self) => run(self, "audit", { limit }));

  command("revoke-device <id>", "end a phone's token and its connections")
    .action((id: string, _, self) => run(self, "revokeDevice", id.trim()));
  command("revoke-connector <id>", "end a connector's token and its connections")
    .action((id: string, _, self) => run(self, "revokeConnector", id.trim()));
  command("remove-desktop [id...]", "forget desktops, which frees their ids")
    .addOption(flag("--simulators", 'also every desktop whose platform is "simulator"'))
    .addOption(flag("--dry-run", "only show which"))
    .action((ids: string[], { simulators, dryRun }, self) => {
      if (ids.length === 0 && !simulators) throw new UsageError("Name the desktops, or give --simulators");
      return run(self, "removeDesktop", { ids: ids.map((id) => id.trim()), simulators, dryRun });
    });
  command("init-db", "make the store, which any other command also does").action(async (_, self) => {
    const storage = storageOf(self);
    await (await import("./admin.ts")).administer(storage, "pending");
    print({
      ok: true,
      db: "dir" in storage ? storage.dir : `${storage.redis.host}:${storage.redis.port}/${storage.redis.db}`,
    });
  });
}

function print(result: object): void {
  console.log(JSON.stringify(result, null, 2));
}
