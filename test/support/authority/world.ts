import { SmartRouter } from "hono/router/smart-router";
import { vi } from "vitest";
import { FULL_UPSTREAMS } from "../mcp-full.js";
import { httpUpstream, tool } from "../mcp-upstream.js";
import { serverWithModel } from "../model.js";
import { block } from "../server.js";
import { startUpstream } from "../upstream.js";
import { mapSome, putDoorRows } from "./doors.js";
import { PRIVATE } from "./scene.js";

/** A server with a row of every type, whose upstreams are on loopback, and the rows and routes that it turns out to have. */
export async function startWorld() {
  const added = vi.spyOn(SmartRouter.prototype, "add");
  const many = 1e6;
  const model = await serverWithModel({
    allowPrivate: ["127.0.0.1"],
    limits: {
      auth_failures_per_minute: many,
      keyless_writes_per_minute: many,
      tags: 1000,
      pending_calls_per_token: 1000,
      scripts_at_once: 64,
    },
  });
  const { server } = model;
  model.script("Hello.");
  const api = await startUpstream(({ url, headers }) =>
    url === "/token"
      ? { access_token: "an-upstream's-token", token_type: "bearer" }
      : { sent: headers.authorization ?? "nothing" },
  );
  await server.setSecret("API_KEY", PRIVATE.secret);
  await server.setSecret(PRIVATE.vault, PRIVATE.secret);
  for (const [key, target, sensitive] of [
    ["BALANCE", "GET /balance", false],
    ["PAY", "POST /payments", false],
    ["WIRE", `POST /wires/${PRIVATE.target}`, true],
  ]) {
    const content = block({ ARGS: "$1 = sum", EX: `[${key}]1[/${key}]` });
    await server.putRow({
      key,
      type: "http",
      target: `${target.replace(" ", ` ${api.url}`)}?sum=$1`,
      auth: "bearer:API_KEY",
      content,
      sensitive,
    });
  }
  await server.result("ARTICLE_PUT", { slug: "guide", markdown: "For all to read.\n", public: true });
  await server.result("DIR_IMPORT_MCP", {
    name: "full",
    server: await FULL_UPSTREAMS["2026-07-28"]({ hasTools: false }),
  });
  const readRows = async () =>
    mapSome((await server.get("/api/directory?brief=1")).rows, ({ key }) =>
      server.result("DIR_GET", { key }),
    );
  // The signing key is made on first use.
  await server.result("AUDIT_CHECKPOINT", {});
  const writer = await putDoorRows(server, await readRows());
  // The pages' routes are added when the first is asked for.
  await server.get("/console");
  const routes = [...new Set(added.mock.calls.map(([method, path]) => `${method} ${path}`))];
  const aliases = Object.entries((await server.get("/api/openapi.json")).paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, { operationId }]) => ({
      key: operationId.replace(/_\d+$/, ""),
      method: method.toUpperCase(),
      path,
    })),
  );
  let scenes = 0;
  const mcp = (await httpUpstream({ tools: [tool("list_notes")] })).server;
  return {
    ...model,
    api,
    mcp,
    writer,
    rows: await readRows(),
    routes,
    aliases,
    nextName: () => `scene${scenes++}`,
  };
}
