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

// These modules run at the bundle's top level. One stack trace taken there costs every start 30 ms, and 10 MB that is
// never freed.
Deno.test("the modules that every command loads make no Error while they load", async () => {
  const { stdout, stderr } = await startDeno(["eval", "--quiet", COUNT_ERRORS], { cwd: ROOT }).exited;
  assert.equal(stdout, "[]\n", stderr);
});
