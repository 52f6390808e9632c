// The web app behind a real nginx.
import assert from "node:assert/strict";
import { SCOPES } from "../../src/protocol/constants.ts";
import { systemClock } from "../../src/runtime/clock.ts";
import { startLab } from "../../testkit/bridge/lab.ts";
import { webApp } from "../../testkit/bridge/web_stack.ts";
import { CHROMIUM, startBrowser, startHop } from "../../testkit/browser/chromium.ts";
import { eventually } from "../../testkit/inbox.ts";
import { NGINX, startNginx } from "../../testkit/system/nginx.ts";

const ignore = !CHROMIUM || !NGINX;

/** `rules` go before the request is passed on, and `locations` beside that. */
async function startProxied({ host, rules = "", locations = "" }) {
  await using parts = new AsyncDisposableStack();
  const lab = parts.use(await startLab({ webApp, clock: systemClock }));
  const hop = parts.use(await startHop(() => lab.localUrl));
  const nginx = parts.use(
    await startNginx((port) => ({
      http: `server { listen 127.0.0.1:${port}; ${locations}
        location / { ${rules}
          proxy_pass ${hop.url}; proxy_http_version 1.1; proxy_set_header Host ${host};
          proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection $http_connection;
        }
      }`,
    })),
  );
  const app = await parts.use(await startBrowser()).newPhone();
  const running = parts.move();
  const url = `http://127.0.0.1:${nginx.port}`;
  const link = async () => `${url}/${new URL((await lab.admin.invite(SCOPES)).webUrl).hash}`;
  return { lab, hop, app, url, link, [Symbol.asyncDispose]: () => running.disposeAsync() };
}

for (const host of ["$host", "$proxy_host"]) {
  Deno.test(`with Host ${host} on another port and no --public-url, the app works`, { ignore }, async () => {
    await using proxied = await startProxied({ host });
    const { lab, app, url } = proxied;
    await app.page.goto(url);
    await app.page.getByLabel("Pairing link").fill((await lab.admin.invite(SCOPES)).webUrl);
    await app.tap("Pair");
    await app.tap(/Title of s1/);
    await app.send("Through nginx");
    await eventually(() => lab.dsh.prompts.length === 1);
    await app.page.goto("about:blank");
    await lab.admin.revoke((await lab.admin.devices())[0].deviceId);
    await app.page.goto(url);
    await app.sees("This device is no longer paired");
  });
}

const FORM = `default_type text/html; return 200 '<a href="/login/done">Log in to the proxy</a>';`;
const LOGIN =
  `location = /login { ${FORM} } location = /login/done { add_header Set-Cookie "user=me; Path=/"; return 302 /; }`;
const REFUSALS = {
  "a redirect": `if ($cookie_user != me) { return 302 /login; }`,
  "status 401": `error_page 401 /login; if ($cookie_user != me) { return 401; }`,
  "its form": `if ($cookie_user != me) { rewrite ^ /login last; }`,
};

for (const [name, rules] of Object.entries(REFUSALS)) {
  Deno.test(`when a proxy answers an expired cookie with ${name}, the app leads to its login`, { ignore }, async () => {
    await using proxied = await startProxied({ host: "$http_host", rules, locations: LOGIN });
    const { hop, app, app: { page }, url } = proxied;
    await page.goto(`${url}/login/done`);
    await page.goto(await proxied.link());
    await app.tap(/Title of s1/);
    await app.box.fill("Still here");
    const tools = await page.context().newCDPSession(page);
    assert.match((await tools.send("Page.getAppManifest")).data, /"start_url"/);
    await page.evaluate(() => navigator.serviceWorker.ready);

    await page.context().clearCookies();
    hop.cut();
    await page.reload();
    await app.sees("The proxy in front of the bridge asks for its login");
    await app.inspect("signed-out");
    await app.tap("Sign in");
    await page.getByText("Log in to the proxy").click();
    await app.tap(/Title of s1/);
    await app.sees("What should the agent do?");
    await app.lacks(".banner, .connecting");
    assert.equal(await app.box.inputValue(), "Still here");
  });
}
