import assert from "node:assert/strict";

/** Asserts that the web app's page, and every file that it loads, is served. */
export async function checkWebApp(origin) {
  async function get(path) {
    const response = await fetch(origin + path);
    const text = await response.text();
    assert(response.ok && text, `${path} gave ${response.status}`);
    return { text, type: response.headers.get("content-type") };
  }
  const page = await get("/");
  assert.match(page.type, /html/);
  const linked = Array.from(page.text.matchAll(/(?:src|href)="(\/[^"]+)"/g), ([, path]) => path);
  assert(linked.includes("/app.js"), page.text);
  for (const path of [...linked, "/sw.js", "/scan.js", "/math.js", "/highlight.js"]) {
    assert.doesNotMatch((await get(path)).type, /html/, path);
  }
}
