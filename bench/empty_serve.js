Deno.serve(
  { hostname: "127.0.0.1", port: 0, onListen: ({ port }) => console.log(`Serving at http://127.0.0.1:${port},`) },
  () => Response.json({ ok: true }),
);
