import assert from "node:assert/strict";
import { ROOT, startDeno } from "../../testkit/bridge/cli.ts";

const COUNT_ERRORS = `
  const made = [];
  globalThis.Error = new Proxy(Error, {
    construct: (type, args, subtype) => (made.push(args[0]), Reflect.construct(type, args, subtype)),
  });
  await import("./src/cli/program.ts");
  console.log(JSON.stringify(made));
`;

// These modules are the bundle's top level. One stack trace taken there costs every start 10 MB, for good, and 30 ms.
Deno.test("the modules that every command loads make no Error while they load", async () => {
  const { stdout, stderr } = await startDeno(["eval", "--quiet", COUNT_ERRORS], { cwd: ROOT }).exited;
  assert.equal(stdout, "[]\n", stderr);
});
