import { type Context, Hono } from "hono";
import { html } from "hono/html";
import { GrammarError, quoted, statusOf } from "../../kernel/errors.js";
import type { Host } from "../../kernel/host/host.js";
import type { Entrance, RouteTraits, Visit } from "../http/entrance.js";
import { respond } from "../http/io.js";
import { SIGN_IN, sectionsOf, servePublicPage, serveScreen } from "./frame.js";
import {
  type Effect,
  type Guarded,
  needing,
  type PageContext,
  type Pages,
  type PublicPage,
  type Screen,
} from "./page.js";
import { fieldsOf, type PageParts, pageContextOf } from "./page-context.js";
import { heldNotice } from "./parts.js";
import { meets, opens, withinReach } from "./reach.js";

export interface WebDoorParts extends PageParts {
  host: Host;
  /** Each loads one feature's pages. */
  pages: ((host: Host) => Promise<Pages>)[];
}

const ASSET_TYPES: Record<string, string> = { js: "text/javascript", css: "text/css", svg: "image/svg+xml" };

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
      const screen = await requireReach(context, build)
        .then(() => build(context))
        .catch(refusalScreen);
      return serveScreen(context, screen, { features, section: screen.section ?? section });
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
        const page = await route.build(context).catch(refusalPage);
        return page instanceof Response ? page : servePublicPage(context, page, { features, section });
      };
      door.get(path, withContext(serve, route));
    }
  }
  door.get("/console/*", screenHandler(sectionsOf(features)[0] ?? "", needing([], noSuchScreen)));
  door.post(
    "/console/actions/:name",
    withContext((context, visit) => serveAction(features, context, visit), { largeBody: true }),
  );
  return door;
}

async function serveAction(features: Pages[], context: PageContext, visit: Visit): Promise<Response> {
  if (context.kind === "anonymous")
    throw new GrammarError(
      "unauthorized",
      "You are not signed in.",
      "Sign in from another tab, and send this again.",
    );
  const actions = new Map(features.flatMap(({ actions = {} }) => Object.entries(actions)));
  const act = actions.get(context.param("name"));
  if (!act)
    throw new GrammarError(
      "not_found",
      `The console has no action ${quoted(context.param("name"))}.`,
      "Reload the page.",
    );
  const fields = fieldsOf(await visit.readBody());
  try {
    await requireReach(context, act);
    const { show, ...effect } = await act(context, fields).catch((error) => heldEffect(context, error));
    // The page that follows may be beyond the reach of one who could still act.
    if (effect.goto && context.kind === "token" && !(await opens(context, features, effect.goto)))
      effect.goto = context.link("");
    const shown = show && (await withinReach(context, features, show));
    return respond({ ok: true, ...effect, show: shown ? String(await html`${shown}`) : undefined });
  } catch (error) {
    // The row has recorded its own refusal, and the form shows it.
    if (!(error instanceof GrammarError)) throw error;
    const { argument, field = argument, line } = error.details;
    return respond({ ok: true, problem: { message: `${error.message} ${error.fix}`, field, line } });
  }
}

async function requireReach(context: PageContext, { needs }: Guarded<unknown>): Promise<void> {
  if (await meets(context, needs)) return;
  throw new GrammarError(
    "scope_mismatch",
    `You are signed in as ${context.name}, whose token does not reach this.`,
    "If you need it, ask whoever gave you the token.",
  );
}

/** A call that waits for approval has not failed. The form keeps what was typed, in case it is denied. */
function heldEffect(context: PageContext, error: unknown): Effect {
  if (!(error instanceof GrammarError && error.code === "approval_required")) throw error;
  return { show: heldNotice(context, String(error.details.receipt)) };
}

async function serveAsset(host: Host, context: Context): Promise<Response> {
  const [name, extension = ""] =
    /^(?:[a-z-]+\/)*[a-z-]+\.(js|css|svg)$/.exec(context.req.param("name") ?? "") ?? [];
  const text = name && (await host.readAsset(name));
  if (!text) return context.notFound();
  return new Response(text, {
    headers: {
      "content-type": `${ASSET_TYPES[extension]}; charset=utf-8`,
      "cache-control": "no-cache",
      "x-content-type-options": "nosniff",
    },
  });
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
