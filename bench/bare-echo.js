// The baseline: Hono on Node, parsing the same request and answering with its text. It records nothing.
import { serve } from "@hono/node-server";
import { Hono } from "hono";

const app = new Hono().post("/api/dispatch", async (context) => {
  const { key, body } = await context.req.json();
  return context.json({ ok: true, key, result: body });
});

serve({ fetch: app.fetch, hostname: "127.0.0.1", port: 0 }, ({ port }) => {
  console.log(JSON.stringify({ url: `http://127.0.0.1:${port}` }));
});
