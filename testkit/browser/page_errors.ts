// Records what a page throws, from its script's first line. WebKit under WebDriver has no log, and no way to run a
// script before the page's own, so a proxy puts the recorder in front of the app's script.
//
// Errors in the service worker are not seen.
import { once } from "node:events";
import { createServer, request } from "node:http";
import { connect } from "node:net";
import { pipeBothWays } from "../net/tcp_hop.ts";

/** Runs in the page. The record outlasts a reload. */
function record() {
  const note = (fault) => sessionStorage.faults = JSON.stringify([...JSON.parse(sessionStorage.faults ?? "[]"), fault]);
  const describe = (error) => `${error}\n${error?.stack ?? ""}`;
  addEventListener("error", ({ error, message }) => note(describe(error ?? message)));
  addEventListener("unhandledrejection", ({ reason }) => note(describe(reason)));
  addEventListener("securitypolicyviolation", (event) => note(`Blocked by ${event.effectiveDirective}`));
}

/** Uncaught errors, unhandled rejections and breaches of the content security policy, since the last call. */
export function takePageErrors(browser) {
  return browser.run(() => {
    const faults = JSON.parse(sessionStorage.faults ?? "[]");
    delete sessionStorage.faults;
    return faults;
  });
}

/** A proxy for the bridge at `bridgeUrl` that adds the recorder to `/app.js`, and passes all else on unchanged. */
export async function startErrorRecorder(bridgeUrl) {
  const bridge = { host: "127.0.0.1", port: Number(new URL(bridgeUrl).port) };
  const server = createServer((incoming, response) => {
    const { method, url: path } = incoming;
    const isScript = path === "/app.js";
    // With no other header, the script comes whole and not compressed.
    const headers = isScript ? { host: incoming.headers.host } : incoming.headers;
    const passed = request({ ...bridge, method, path, headers, agent: false }, (reply) => {
      if (isScript) delete reply.headers["content-length"];
      response.writeHead(reply.statusCode, reply.headers);
      if (isScript) response.write(`(${record})();`);
      reply.on("error", () => response.destroy()).pipe(response);
    });
    incoming.pipe(passed).on("error", () => response.destroy());
  });
  server.on("upgrade", ({ url, headers }, downstream) => {
    const upstream = connect(bridge);
    const lines = Object.entries(headers).map((header) => header.join(": "));
    upstream.write([`GET ${url} HTTP/1.1`, ...lines, "", ""].join("\r\n"));
    pipeBothWays({ downstream, upstream });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    [Symbol.dispose]() {
      server.close();
      server.closeAllConnections();
    },
  };
}
