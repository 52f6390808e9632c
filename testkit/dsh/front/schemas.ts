// Validates the front's requests and replies against the wire schemas that DSH published with 0.1.2.
import { pathToFileURL } from "node:url";
import { isDeepStrictEqual } from "node:util";
import { SCHEMAS } from "../../install.ts";

/** These belong to packages that have no schemas, or were not published with 0.1.2. */
const UNCOVERED = ["$events", "agentPresets", "commands", "goals", "sessionReferenceResolver", "subagents"];

export async function loadPublished(violation) {
  const modules = await Promise.all(SCHEMAS.map(({ file }) => import(pathToFileURL(file).href)));
  const descriptors = new Map(
    modules.flatMap((module) => module.default.descriptors).map((each) => [`${each.namespace}/${each.method}`, each]),
  );
  const report = (what, problem) => violation(`${what} breaks DSH's schema: ${problem.slice(0, 1000)}`);
  const isCovered = (endpoint) => !UNCOVERED.includes(endpoint.split("/")[0]);

  return {
    request(endpoint, args) {
      if (!isCovered(endpoint)) return;
      const { parameters } = descriptors.get(endpoint);
      const extra = Object.keys(args).filter((name) => !parameters.some(({ wire }) => wire === name));
      if (extra.length) report(`The request to ${endpoint}`, `It has no argument ${extra}`);
      for (const { wire, codec } of parameters) {
        const { error } = codec.schema.safeParse(args[wire]);
        if (error) report(`The request to ${endpoint}`, JSON.stringify(error.issues));
      }
    },
    /** A result or a stream item. */
    reply(endpoint, value) {
      if (!isCovered(endpoint)) return;
      const sent = JSON.parse(JSON.stringify(value ?? null));
      const { data, error } = descriptors.get(endpoint).result.schema.safeParse(sent);
      if (error) report(`The reply of ${endpoint}`, JSON.stringify(error.issues));
      // Parsing drops unknown fields, and a client must not come to rely on one that only 0.1.0 sends.
      else if (!isDeepStrictEqual(data, sent)) report(`The reply of ${endpoint}`, `Extra in ${JSON.stringify(sent)}`);
    },
  };
}
