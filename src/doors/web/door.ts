import { type Context, Hono } from "hono";
import { html } from "hono/html";
import { articleRoutes } from "../../features/articles/pages/console/routes.js";
import { directoryRoutes } from "../../features/directory/pages/routes.js";
import { overviewRoutes } from "../../features/home/pages/routes.js";
import { importRoutes } from "../../features/import/pages/routes.js";
import { objectRoutes } from "../../features/objects/pages/routes.js";
import { receiptRoutes } from "../../features/receipts/pages/routes.js";
import { tokenRoutes } from "../../features/tokens/pages/routes.js";
import { vaultRoutes } from "../../features/vault/pages/routes.js";
import { workRoutes } from "../../features/work/pages/routes.js";
import type { Dispatcher } from "../../kernel/dispatch/dispatcher.js";
import { GrammarError, quoted, statusOf } from "../../kernel/errors.js";
import type { Directory } from "../../kernel/rows/directory.js";
import type { Entrance } from "../http/entrance.js";
import { respond } from "../http/io.js";
import { serveScreen } from "./frame.js";
import { fieldsOf, pageContextOf } from "./page-context.js";
import type { PageContext, Screen, Section } from "./screen.js";
import { SIGN_IN } from "./sign-in.js";

const ROUTES = [
  overviewRoutes,
  directoryRoutes,
  importRoutes,
  receiptRoutes,
  workRoutes,
  objectRoutes,
  articleRoutes,
  tokenRoutes,
  vaultRoutes,
];

/** The owner's pages. Each reads rows and each action calls them, so the console can do nothing that the API cannot. */
export function createConsole(enter: Entrance, dispatcher: Dispatcher, directory: Directory): Hono {
  const door = new Hono({ strict: false }).basePath("/console");
  const page = (
    section: Section,
    build: (context: PageContext) => Promise<Screen>,
  ): ((context: Context) => Promise<Response>) =>
    enter({}, async (visit) => {
      const context = pageContextOf(dispatcher, directory, visit);
      if (context.kind !== "owner") return serveScreen(context, undefined, SIGN_IN);
      return serveScreen(context, section, await build(context).catch(refusalScreen));
    });
  for (const { section, screens } of ROUTES)
    for (const [path, build] of Object.entries(screens)) door.get(path, page(section, build));
  door.get(
    "*",
    page("overview", () =>
      Promise.reject(
        new GrammarError("not_found", "The console has no such page.", "Choose one from the menu."),
      ),
    ),
  );

  const actions = new Map(ROUTES.flatMap(({ actions = {} }) => Object.entries(actions)));
  door.post(
    "/actions/:name",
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
