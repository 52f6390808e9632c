import { SCOPES } from "./scopes.ts";
import { answer, perform } from "./steps.ts";
import { World } from "./world.ts";

/** Takes the steps, and throws at the first that breaks a promise. Then all faults end, and nothing may stay stuck. */
export async function play({ steps, ...setting }, tally = () => {}) {
  await using world = await World.start(setting, tally);
  for (const step of steps) await perform(world, step);
  await recover(world);
}

async function recover(world) {
  const { apps, desktop, referee, faults } = world;
  async function after(action) {
    await action();
    await world.settle();
    world.judge();
  }
  await after(() => faults.heal());
  await after(() => apps.forEach(({ wire }) => wire?.stalled.clear()));
  for (const step of [{ do: "pause", isPaused: false }, { do: "setClock", error: 0 }, { do: "findDsh" }]) {
    await perform(world, step);
  }
  await perform(world, { do: "reconnect" });
  await after(() => apps.forEach((app) => app.refresh()));
  await perform(world, { do: "wait", ms: 100 });
  for (const app of apps.filter(({ wire }) => wire)) {
    const lacks = app.can("sessions.read") && (!app.sessions || (app.shown && !app.hasTail));
    referee.require(!lacks, 2, `${app.name} cannot catch up`);
    referee.require(app.cards || !app.can("interactions.respond"), 3, `${app.name} cannot get its cards`);
  }

  await perform(world, { do: "setScopes", app: 0, scopes: SCOPES });
  await perform(world, { do: "reconnect" });
  await after(() => apps.forEach((app) => app.sends.forEach((send) => app.request(...send))));
  await after(() => [...apps[0].cards?.keys() ?? []].forEach((requestId) => answer(apps[0], requestId, false)));
  referee.require(desktop.waiting.size === 0, 3, `${[...desktop.waiting.keys()]} could not be answered`);
  world.judge();
}
