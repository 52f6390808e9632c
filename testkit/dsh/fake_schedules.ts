// Scheduled tasks for the fake DSH: the bridge's own adapter, calling the front's endpoints without a socket between.
import assert from "node:assert/strict";
import { ERROR_KINDS } from "../../src/host/remote_api/errors.ts";
import { schedulesOf } from "../../src/host/remote_api/schedules.ts";
import { Rpc } from "../../src/host/rpc.ts";
import { createGateway } from "./front/gateway.ts";
import { ScheduleStore } from "./front/schedule_store.ts";
import { scheduleEndpoints } from "./front/schedules.ts";

const asSent = (value) => JSON.parse(JSON.stringify(value));

/** `form` is "0.1.7" or "0.2.2". A run is recorded in `dsh.prompts`. */
export function fakeSchedules(dsh, form) {
  const store = new ScheduleStore({
    now: () => dsh.now(),
    onChange: () => dsh.emit({ type: "schedules" }),
    stateOf: (id) => dsh.sessions.some(({ sessionId }) => sessionId === id) ? "listed" : "missing",
    deliver({ sessionId = "new" }, text) {
      dsh.prompts.push({ sessionId, content: [{ type: "text", text }] });
      return sessionId;
    },
  });
  const handlers = scheduleEndpoints(store, form);
  const gateway = createGateway({ handlers, current: true, schedules: form, without: [], violation: assert.fail });
  const rpc = new Rpc({ errorKinds: ERROR_KINDS });
  rpc.post = async (endpoint, body) => asSent(await gateway.call(endpoint, asSent(body), new AbortController().signal));
  return { store, calls: schedulesOf(rpc, dsh.capabilities) };
}
