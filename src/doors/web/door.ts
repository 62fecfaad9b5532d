import { type Context, Hono } from "hono";
import { html } from "hono/html";
import type { Dispatcher } from "../../kernel/dispatch/dispatcher.js";
import { GrammarError, quoted, statusOf } from "../../kernel/errors.js";
import type { Host } from "../../kernel/host/host.js";
import type { Directory } from "../../kernel/rows/directory.js";
import type { Entrance } from "../http/entrance.js";
import { respond } from "../http/io.js";
import { serveAsset } from "./assets.js";
import { serveScreen } from "./frame.js";
import { servePage } from "./layout.js";
import { fieldsOf, pageContextOf } from "./page-context.js";
import type { PageContext, Pages, Screen } from "./screen.js";
import { SIGN_IN } from "./sign-in.js";

export interface WebDoorParts {
  dispatcher: Dispatcher;
  directory: Directory;
  host: Host;
  /** Each loads one feature's pages. */
  pages: ((host: Host) => Promise<Pages>)[];
}

/** Every page reads rows and every action calls them, so a browser can do nothing that the API cannot. */
export async function createWebDoor(
  enter: Entrance,
  { dispatcher, directory, host, pages }: WebDoorParts,
): Promise<Hono> {
  const features = await Promise.all(pages.map((load) => load(host)));
  const sections = features
    .flatMap(({ section, menuOrder }) => (menuOrder === undefined ? [] : { section, menuOrder }))
    .sort((first, second) => first.menuOrder - second.menuOrder)
    .map(({ section }) => section);
  const door = new Hono({ strict: false });
  door.get(
    "/assets/:name{.+}",
    enter({}, ({ context }) => serveAsset(host.readAsset, context)),
  );
  for (const [path, route] of features.flatMap((feature) => Object.entries(feature.public ?? {})))
    door.get(
      path,
      enter(route, async (visit) => {
        const context = pageContextOf(dispatcher, directory, visit);
        const page = await route.build(context).catch((error: unknown) => {
          const { title, status, main } = refusalScreen(error);
          return { title, status, main: html`<h1>${title}</h1>${main}` };
        });
        return page instanceof Response ? page : servePage(context, page);
      }),
    );
  const page = (
    section: string,
    build: (context: PageContext) => Promise<Screen>,
  ): ((context: Context) => Promise<Response>) =>
    enter({}, async (visit) => {
      const context = pageContextOf(dispatcher, directory, visit);
      if (context.kind !== "owner") return serveScreen(context, undefined, SIGN_IN);
      const screen = await build(context).catch(refusalScreen);
      return serveScreen(context, { sections, current: screen.section ?? section }, screen);
    });
  for (const { section, screens } of features)
    for (const [path, build] of Object.entries(screens))
      door.get(`/console${path}`.replace(/\/$/, ""), page(section, build));
  door.get(
    "/console/*",
    page(sections[0] ?? "", () =>
      Promise.reject(
        new GrammarError("not_found", "The console has no such page.", "Choose one from the menu."),
      ),
    ),
  );

  const actions = new Map(features.flatMap(({ actions = {} }) => Object.entries(actions)));
  door.post(
    "/console/actions/:name",
    enter({}, async (visit) => {
      const context = pageContextOf(dispatcher, directory, visit);
      if (context.kind !== "owner")
        throw new GrammarError(
          "unauthorized",
          "You are not signed in.",
          "Sign in from another tab, and send this again.",
        );
      const act = actions.get(context.param("name"));
      if (!act)
        throw new GrammarError(
          "not_found",
          `The console has no action ${quoted(context.param("name"))}.`,
          "Reload the page.",
        );
      const fields = fieldsOf(await visit.readBody());
      try {
        const { show, ...effect } = await act(context, fields);
        return respond({ ok: true, ...effect, show: show ? String(await html`${show}`) : undefined });
      } catch (error) {
        // The row has recorded its own refusal, and the form shows it.
        if (!(error instanceof GrammarError)) throw error;
        const { argument, field = argument, line } = error.details;
        return respond({ ok: true, problem: { message: `${error.message} ${error.fix}`, field, line } });
      }
    }),
  );
  return door;
}

function refusalScreen(error: unknown): Screen {
  if (!(error instanceof GrammarError)) throw error;
  const status = statusOf(error.code);
  return {
    title: status === 404 ? "Not found" : "This page cannot be shown",
    status,
    main: html`<p>${error.message} ${error.fix}</p>`,
  };
}
