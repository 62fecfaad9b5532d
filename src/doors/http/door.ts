import { Hono } from "hono";
import { noCredential } from "../../kernel/authority/refusals.js";
import type { Capability } from "../../kernel/capability.js";
import { failureOf } from "../../kernel/answer.js";
import { GrammarError, quoted } from "../../kernel/errors.js";
import type { Json } from "../../kernel/json.js";
import type { Occasion } from "../../kernel/dispatch/occasion.js";
import { addPageRoutes, type PageParts } from "../../features/articles/pages/routes.js";
import { serveDispatch } from "./dispatch-route.js";
import { createEntrance, type EntranceParts } from "./entrance.js";
import { PRIVATE_HEADERS, respond } from "./io.js";
import { describeApi } from "./openapi.js";
import { restRoutes, serveAlias, serveRow } from "./rest.js";
import { addSessionRoutes } from "../../features/tokens/session-routes.js";
import { serveUrlLane } from "./url-lane.js";

/** Serves one MCP request from a known caller. `readBody` keeps long integers, and throws a GrammarError. */
export type McpDoor = (
  request: Request,
  readBody: () => Promise<Json | undefined>,
  occasion: Occasion,
) => Promise<Response>;

export interface HttpDoorParts extends EntranceParts, PageParts {
  capabilities: Capability[];
  version: string;
  mcp: McpDoor;
  /** Resolves when the database answers. */
  checkHealth(): Promise<unknown>;
}

export function createHttpDoor(parts: HttpDoorParts): Hono {
  const { dispatcher, limits, capabilities, version, mcp, checkHealth } = parts;
  const enter = createEntrance(parts);
  const routes = restRoutes(capabilities);
  const door = new Hono({ strict: false });

  door.post(
    "/api/dispatch",
    enter({}, (visit) => serveDispatch(dispatcher, limits, visit)),
  );
  const serveLane = enter({ door: "url-lane" }, (visit) => serveUrlLane(dispatcher, visit));
  const serveReceipt = enter({}, ({ context, occasion }) => {
    const id = context.req.query("receipt");
    if (id === undefined) {
      throw new GrammarError(
        "bad_request",
        "A GET here needs ?receipt= or ?invoke=.",
        "POST the call, or add one of them.",
      );
    }
    return serveRow(dispatcher, "RECEIPT_GET", { id }, { ...occasion, plainRead: true });
  });
  door.get("/web/run/:key", serveLane);
  door.get("/api/dispatch", (context) =>
    (context.req.query("invoke") === undefined ? serveReceipt : serveLane)(context),
  );
  addSessionRoutes(door, enter, dispatcher);
  const serveMcp = enter({ door: "mcp" }, ({ context, occasion, readBody }) => {
    if (occasion.caller.kind === "anonymous") throw noCredential();
    return mcp(context.req.raw, readBody, occasion);
  });
  door.all("/api/mcp", serveMcp).all("/mcp", serveMcp);
  for (const route of routes) {
    door.on(
      route.method,
      route.path,
      enter({ key: route.declared.key }, (visit) => serveAlias(dispatcher, route, visit)),
    );
  }

  door.get(
    "/api/openapi.json",
    enter({}, async ({ occasion }) => Response.json(describeApi(routes, occasion.baseUrl, version))),
  );
  door.get(
    "/metrics",
    enter({ key: "AUDIT_METRICS" }, async ({ occasion }) => {
      const answer = await dispatcher.dispatch({ key: "AUDIT_METRICS" }, { ...occasion, plainRead: true });
      const headers = { "content-type": "text/plain; version=0.0.4; charset=utf-8", ...PRIVATE_HEADERS };
      return answer.ok ? new Response(String(answer.result), { headers }) : respond(answer);
    }),
  );
  addPageRoutes(door, enter, parts);
  let loadingConsole: Promise<Hono> | undefined;
  door.on(["GET", "POST"], ["/console", "/console/*"], async ({ req, env }) => {
    loadingConsole ??= import("../web/door.js").then(({ createConsole }) =>
      createConsole(enter, dispatcher, parts.directory),
    );
    return (await loadingConsole).fetch(req.raw, env);
  });
  // It tells nothing, and load balancers ask under names of their own, so it skips the host check.
  door.get("/healthz", () =>
    checkHealth().then(
      () => respond({ ok: true }),
      () =>
        respond(
          failureOf(
            new GrammarError("unavailable", "The database does not answer.", "Check that it is running."),
          ),
        ),
    ),
  );
  door.notFound(({ req }) =>
    respond(
      failureOf(
        new GrammarError(
          "not_found",
          `There is no route ${req.method} ${quoted(req.path)}.`,
          "See the routes in /api/openapi.json.",
        ),
      ),
    ),
  );
  return door;
}
