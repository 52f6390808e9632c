// Validates a request to the front as DSH's own gateway would, and hands it to its endpoint's handler.
import { Malformed, Refusal } from "./errors.ts";
import { argumentsOf, ENVELOPE, PAYLOAD } from "./requests.ts";

const STREAMS = ["$events", "job/follow", "job/list", "session/control", "session/follow", "workspace/follow"];
const RESULT = "$events/result";
const SPELLINGS = "images,submittedAttachments";

export function createGateway({ handlers, current, schedules, without, violation, published }) {
  const declared = argumentsOf(current, schedules);
  const has = (endpoint) => (endpoint === RESULT || Object.hasOwn(declared, endpoint)) && !without.includes(endpoint);

  function decode(endpoint, payload, streaming) {
    const fault = (code, message, more) => new Malformed(`gateway/${code}`, message, { endpoint, ...more });
    if (!PAYLOAD.safeParse(payload).success) throw new Malformed("gateway/internal", "The payload is not just {args}");
    // Asking for what is not there is how a client learns that, so it is no violation.
    if (!has(endpoint)) throw new Refusal("gateway/invocation-unavailable", `There is no ${endpoint}`, { endpoint });
    const { args } = payload;
    if (endpoint === RESULT && !streaming) return args;

    const schemas = declared[endpoint] ?? {};
    const extra = Object.keys(args).filter((name) => !Object.hasOwn(schemas, name));
    const missing = Object.keys(schemas).filter((name) => !(name in args || schemas[name].safeParse().success));
    if (extra.length || missing.length) {
      const message = `Missing [${missing}], extra [${extra}]`;
      // A client can learn which spelling this DSH takes only by trying one.
      const isTrial = endpoint === "commands/execute" && [...missing, ...extra].sort().join() === SPELLINGS;
      throw new (isTrial ? Refusal : Malformed)("gateway/arguments-invalid", message, { endpoint });
    }
    published?.request(endpoint, args);
    const decoded = {};
    for (const [field, schema] of Object.entries(schemas)) {
      const { data, error } = schema.safeParse(args[field]);
      if (error) throw fault("input-invalid", `The argument ${field} is invalid`, { field });
      decoded[field] = data;
    }
    if (STREAMS.includes(endpoint) !== streaming) throw fault("signature-invalid", "Calls and streams do not mix");
    const { request, ...others } = decoded;
    return { ...others, ...request };
  }

  async function invoke(endpoint, payload, stream) {
    try {
      const input = decode(endpoint, payload, "push" in stream);
      return { ok: true, value: await handlers[endpoint](input, stream) };
    } catch (error) {
      if (error instanceof Malformed) violation(`${endpoint}: ${error.wire.code}: ${error.message}`);
      if (error instanceof Refusal) return { ok: false, error: error.wire };
      if (!stream.signal.aborted) violation(`The front failed at ${endpoint}: ${error.stack}`);
      return { ok: false, error: { code: "gateway/internal", message: error.message, details: {} } };
    }
  }

  return {
    has,
    /** The reply to the parsed body of a unary call. */
    async call(endpoint, body, signal) {
      const reply = (result) => ({ type: "server-response", rpcId: body?.rpcId ?? "invalid-request", result });
      if (!ENVELOPE.safeParse(body).success || body.method !== endpoint) {
        const message = "The envelope is not a client-request for this endpoint";
        violation(`${endpoint}: ${message}`);
        return reply({ ok: false, error: { code: "gateway/bad-request", message, details: { issues: [] } } });
      }
      const result = await invoke(endpoint, body.payload, { signal });
      if (result.ok) published?.reply(endpoint, result.value);
      return reply(result);
    },
    /** Opens a stream, and resolves to the error if that fails. A handler calls `end` to close its stream. */
    async open(endpoint, payload, { push, end, signal }) {
      const checked = (item) => {
        published?.reply(endpoint, item);
        push(item);
      };
      return (await invoke(endpoint, payload, { push: checked, end, signal })).error;
    },
  };
}
