import { type Context, Hono } from "hono";
import { html } from "hono/html";
import { GrammarError, quoted, statusOf } from "../../kernel/errors.js";
import type { Host } from "../../kernel/host/host.js";
import type { Entrance, RouteTraits, Visit } from "../http/entrance.js";
import { serveAction } from "./actions.js";
import { SIGN_IN, sectionsOf, servePublicPage, serveScreen } from "./frame.js";
import {
  needing,
  type PageContext,
  type Pages,
  type PublicPage,
  type PublicRoute,
  type Screen,
} from "./page.js";
import { type PageParts, pageContextOf } from "./page-context.js";
import { notSignedIn, requireReach } from "./reach.js";

export interface WebDoorParts extends PageParts {
  host: Host;
  /** Each loads one feature's pages. */
  pages: ((host: Host) => Promise<Pages>)[];
}

const ASSET_TYPES: Record<string, string> = { js: "text/javascript", css: "text/css", svg: "image/svg+xml" };

/**
 * @reference format Console pages
 * The console is at `/console`. Its pages and buttons call rows, so it can do only what the viewer's token can, and
 * every change leaves a receipt. Links may name `/console/directory/KEY`, `/console/receipts/ID`,
 * `/console/work/task/ID`, `/console/articles/SLUG`, `/console/tokens/ID` and `/inbox`. Two lists keep their filters in
 * the address:
 *
 * | List | Query parameters |
 * |---|---|
 * | `/console/directory` | `q`, `provider`, `ontology`, `tier`, `test_state`, `effect`, `type`, `enabled` |
 * | `/console/receipts` | `q`, `key`, `state`, `actor`, `task`, `parent`, `since`, `until`, and `within` (`hour`, `day`, `week` or minutes) |
 *
 * `/` moves to the search field, and Ctrl+Enter or ⌘Enter sends a form. Sending it again within a day of a lost answer
 * does not repeat the write. The form that tries a row leaves out blank fields, so it cannot send an empty string.
 *
 * Unsaved text stays in the browser's local storage for seven days, or until someone signs out. With an invitation or a
 * pasted token it lasts only as long as the tab. Passwords, files, fields for credentials and text with a well-known
 * kind of key in it are never stored.
 *
 * A page updates every three seconds, slows down after two idle minutes, and stops after fifteen. One that is costly to
 * read, such as a search of receipts, updates only when you ask or return to it. On Cloudflare, which bills rows read,
 * a page reads no more than 50 a second. A call tree draws 200 steps, a task shows its latest 200 events, and the board
 * is live up to 1,000 tasks. "Verify the chain" checks only the latest 10,000 entries.
 */

/** Every page reads rows and every action calls them, so a browser can do nothing that the API cannot. */
export async function createWebDoor(enter: Entrance, parts: WebDoorParts): Promise<Hono> {
  const { host } = parts;
  const features = await Promise.all(parts.pages.map((load) => load(host)));
  const door = new Hono({ strict: false });
  const withContext = (
    serve: (context: PageContext, visit: Visit) => Promise<Response>,
    traits: RouteTraits = {},
  ) => enter(traits, (visit) => serve(pageContextOf(parts, visit), visit));
  const screenHandler = (section: string, build: Pages["screens"][string], signIn = SIGN_IN) =>
    withContext(async (context) => {
      if (context.kind === "anonymous") return serveScreen(context, signIn);
      const before = host.billedReads?.() ?? 0;
      const screen = await requireReach(context, build)
        .then(() => build(context))
        .catch(refusalScreen);
      const billedReads = (host.billedReads?.() ?? 0) - before;
      return serveScreen(
        context,
        { ...screen, billedReads },
        { features, section: screen.section ?? section },
      );
    });

  door.get(
    "/assets/:name{.+}",
    enter({}, ({ context }) => serveAsset(host, context)),
  );
  for (const { section, screens, aliases = {}, public: routes = {} } of features) {
    for (const [path, build] of Object.entries(screens))
      door.get(path === "/" ? "/console" : `/console${path}`, screenHandler(section, build));
    for (const [path, build] of Object.entries(aliases))
      door.get(path, screenHandler(section, build, { ...SIGN_IN, status: 401 }));
    for (const [path, route] of Object.entries(routes)) {
      const serve = async (context: PageContext): Promise<Response> => {
        const page = await buildPublic(route, context).catch(refusalPage);
        return page instanceof Response ? page : servePublicPage(context, page, { features, section });
      };
      door.get(path, withContext(serve, route));
    }
  }
  door.get("/console/*", screenHandler(sectionsOf(features)[0] ?? "", needing([], noSuchScreen)));
  for (const { actions = {}, publicActions = {} } of features)
    for (const [name, act] of Object.entries({ ...actions, ...publicActions })) {
      const isPublic = name in publicActions;
      door.post(
        `/console/actions/${name}`,
        enter({ largeBody: true, isOpen: isPublic }, (visit) =>
          serveAction(parts, { features, act, isPublic }, visit),
        ),
      );
    }
  door.post("/console/actions/:name", withContext(noSuchAction));
  return door;
}

/** A token that has run out of calls gets what a visitor would, if that is anything. */
async function buildPublic(route: PublicRoute, context: PageContext): Promise<PublicPage | Response> {
  try {
    return await route.build(context);
  } catch (error) {
    if (context.kind !== "token" || !(error instanceof GrammarError) || statusOf(error.code) !== 429)
      throw error;
    return route.build(context.asVisitor()).catch(() => Promise.reject(error));
  }
}

async function serveAsset(host: Host, context: Context): Promise<Response> {
  const [name, extension = ""] =
    /^(?:[a-z-]+\/)*[a-z-]+\.(js|css|svg|woff2)$/.exec(context.req.param("name") ?? "") ?? [];
  const text = name && (await host.readAsset(name));
  if (!text) return context.notFound();
  // Assets are text, so the build writes a font in base64.
  if (extension === "woff2")
    return new Response(Buffer.from(text, "base64"), {
      headers: { "content-type": "font/woff2", "cache-control": "public, max-age=604800" },
    });
  return new Response(text, {
    headers: {
      "content-type": `${ASSET_TYPES[extension]}; charset=utf-8`,
      "cache-control": "no-cache",
      "x-content-type-options": "nosniff",
    },
  });
}

async function noSuchAction({ kind, param }: PageContext): Promise<Response> {
  if (kind === "anonymous") throw notSignedIn();
  throw new GrammarError(
    "not_found",
    `The console has no action ${quoted(param("name"))}.`,
    "Reload the page.",
  );
}

async function noSuchScreen(): Promise<Screen> {
  throw new GrammarError("not_found", "The console has no such page.", "Choose one from the menu.");
}

function refusalScreen(error: unknown): Screen {
  if (!(error instanceof GrammarError)) throw error;
  const status = statusOf(error.code);
  return {
    title: { 403: "Not within your reach", 404: "Not found" }[status] ?? "This page cannot be shown",
    status,
    main: html`<p>${error.message} ${error.fix}</p>`,
  };
}

function refusalPage(error: unknown): PublicPage {
  const { title, status, main } = refusalScreen(error);
  return { title, status, main: html`<h1>${title}</h1>${main}` };
}
