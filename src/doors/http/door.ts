import { type Context, Hono } from "hono";
import { failureOf } from "../../kernel/answer.js";
import { noCredential } from "../../kernel/authority/refusals.js";
import type { Capability } from "../../kernel/capability.js";
import type { CallOptions } from "../../kernel/context.js";
import { GrammarError, quoted } from "../../kernel/errors.js";
import type { Json } from "../../kernel/json.js";
import type { WebDoorParts } from "../web/door.js";
import { isOpenedInBrowser } from "./answer-pages.js";
import { serveDispatch, serveUrlLane } from "./dispatch-routes.js";
import { createEntrance, type Entrance, type EntranceParts } from "./entrance.js";
import { type HealthParts, serveHealth } from "./health.js";
import { respond } from "./io.js";
import { speaksMcp } from "./mcp-address.js";
import { describeApi } from "./openapi.js";
import { restRoutes, serveAlias, serveRow } from "./rest.js";

/** Serves one MCP request from a known caller. `readBody` keeps long integers, and throws a GrammarError. */
export type McpDoor = (
  request: Request,
  readBody: () => Promise<Json | undefined>,
  callOptions: CallOptions,
) => Promise<Response>;

export interface HttpDoorParts extends EntranceParts, HealthParts, WebDoorParts {
  capabilities: Capability[];
  version: string;
  mcp: McpDoor;
  /** Each adds a feature's own routes. */
  routes: ((door: Hono, enter: Entrance) => void)[];
}

export function createHttpDoor(parts: HttpDoorParts): Hono {
  const { dispatcher, limits, capabilities, version, mcp } = parts;
  const enter = createEntrance(parts);
  const routes = restRoutes(capabilities);
  const door = new Hono({ strict: false });

  door.post(
    "/api/dispatch",
    enter({ largeBody: true }, (visit) => serveDispatch(dispatcher, limits, visit)),
  );
  const serveLane = enter({ door: "url-lane" }, (visit) => serveUrlLane(dispatcher, capabilities, visit));
  const serveReceipt = enter({}, ({ context, callOptions }) => {
    const id = context.req.query("receipt");
    if (id === undefined) {
      throw new GrammarError(
        "bad_request",
        "A GET here needs ?receipt= or ?invoke=.",
        "POST the call, or add one of them.",
      );
    }
    return serveRow(dispatcher, "RECEIPT_GET", { id }, { ...callOptions, plainRead: true });
  });
  door.get("/web/run/:key", serveLane);
  door.get("/api/dispatch", (context) =>
    (context.req.query("invoke") === undefined ? serveReceipt : serveLane)(context),
  );
  for (const addRoutes of parts.routes) addRoutes(door, enter);
  const serveMcp = enter({ door: "mcp", largeBody: true }, ({ context, callOptions, readBody }) => {
    if (callOptions.caller.kind === "anonymous") throw noCredential();
    return mcp(context.req.raw, readBody, callOptions);
  });
  door.all("/api/mcp", serveMcp).all("/mcp", serveMcp);
  door.all("/", (context) => (speaksMcp(context) ? serveMcp(context) : context.notFound()));
  for (const route of routes) {
    door.on(
      route.method,
      route.path,
      enter(route.traits, (visit) => serveAlias(parts, route, visit)),
    );
  }

  door.get(
    "/api/openapi.json",
    enter({}, async ({ callOptions }) => Response.json(describeApi(routes, callOptions.baseUrl, version))),
  );
  // It tells nothing, and load balancers ask under names of their own, so it skips the host check.
  door.get("/healthz", () => serveHealth(parts));
  const noPage = enter({}, async () => {
    throw new GrammarError(
      "not_found",
      "There is no page at this address.",
      "Check that it was copied whole.",
    );
  });
  // Any other address may be a page's. A server that only programs call never loads the pages.
  let web: Promise<Hono> | undefined;
  door.notFound(async (context) => {
    if (context.req.path.startsWith("/api/")) return noRoute(context);
    web ??= import("../web/door.js").then(async ({ createWebDoor }) =>
      (await createWebDoor(enter, parts)).notFound((asked) =>
        isOpenedInBrowser(asked) ? noPage(asked) : noRoute(asked),
      ),
    );
    return (await web).fetch(context.req.raw, context.env);
  });
  return door;
}

function noRoute({ req }: Context): Response {
  const message = `There is no route ${req.method} ${quoted(req.path)}.`;
  return respond(failureOf(new GrammarError("not_found", message, "See the routes in /api/openapi.json.")));
}
