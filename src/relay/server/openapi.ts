// Builds the relay's `/openapi.json` and its `/docs` page from the table of routes in `api.ts`.
import { html } from "hono/html";
import * as z from "zod";
import { VERSION } from "../../runtime/version.ts";
import { ATTACH_PATH, EVENTS_PATH, Failure, STATUSES } from "../wire.ts";
import { API, type Route } from "./api.ts";

const TITLE = "DSH Remote Bridge relay";
const DESCRIPTION =
  `Protocol v1. It also has two WebSockets: ${ATTACH_PATH} for desktops, and ${EVENTS_PATH} for phones.`;
const ERRORS = Object.entries(STATUSES).map(([code, status]) => `${code} ${status}`).join(", ");

function schemaOf(schema: z.ZodType, io: "input" | "output") {
  const { $schema: _, ...rest } = z.toJSONSchema(schema, { io, unrepresentable: "any" });
  return rest;
}

function operationOf(operationId: string, { path, summary, isPublic, query, body, value, bare }: Route) {
  const json = (schema: z.ZodType, io: "input" | "output") => ({
    "application/json": { schema: schemaOf(schema, io) },
  });
  const reply = bare ?? (value && z.object({ ok: z.literal(true), value }));
  const inQuery = Object.entries(query?.shape ?? {});
  return {
    operationId,
    summary,
    security: isPublic ? [] : [{ deviceToken: [] }],
    parameters: [
      ...path.includes(":id") ? [{ name: "id", in: "path", required: true, schema: { type: "string" } }] : [],
      ...inQuery.map(([name, schema]) => ({ name, in: "query", schema: schemaOf(schema, "input") })),
    ],
    ...body && { requestBody: { required: true, content: json(body, "input") } },
    responses: {
      200: { description: "Success", content: reply ? json(reply, "output") : { "text/event-stream": {} } },
      default: {
        description: `The codes and their statuses: ${ERRORS}.`,
        content: json(z.object({ ok: z.literal(false), error: Failure }), "output"),
      },
    },
  };
}

export function openApiDocument(publicUrl: string | undefined) {
  const paths: Record<string, Record<string, ReturnType<typeof operationOf>>> = {};
  for (const [name, route] of Object.entries<Route>(API)) {
    (paths[route.path.replace(":id", "{id}")] ??= {})[route.method] = operationOf(name, route);
  }
  return {
    openapi: "3.1.0",
    info: { title: TITLE, description: DESCRIPTION, version: VERSION },
    ...publicUrl && { servers: [{ url: publicUrl }] },
    components: { securitySchemes: { deviceToken: { type: "http", scheme: "bearer" } } },
    paths,
  };
}

/** The document as a page with no script, which loads nothing else. */
export function docsPage({ paths }: ReturnType<typeof openApiDocument>) {
  const part = (title: string, value: unknown) =>
    value
      ? html`
        <details>
          <summary>${title}</summary>
          <pre>${JSON.stringify(value, null, 2)}</pre>
        </details>
      `
      : "";
  const sections = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, { summary, security, parameters, requestBody, responses }]) =>
      html`
        <h2>${method.toUpperCase()} ${path}</h2>
        <p>${summary} ${security.length > 0 ? "Needs a bearer token." : ""}</p>
        ${part("Parameters", parameters.length > 0 && parameters)} ${part("Request", requestBody?.content)}
        ${part("Reply", responses[200].content)}
      `
    )
  );
  return html`
    <!DOCTYPE html>
    <html lang="en">
      <meta name="viewport" content="width=device-width">
      <title>${TITLE}</title>
      <style>
      :root { color-scheme: light dark; font: 1rem/1.5 system-ui; max-width: 50rem; margin: auto; padding: 1rem; }
      h2 { font: bold 1rem monospace; margin-top: 2rem; }
      pre { overflow: auto; }
      </style>
      <h1>${TITLE}</h1>
      <p>${DESCRIPTION} This page is made from <a href="openapi.json">openapi.json</a>.</p>
      <p>An error is <code>{"ok": false, "error": {"code", "message"}}</code>: ${ERRORS}.</p>
      ${sections}
    </html>
  `;
}
