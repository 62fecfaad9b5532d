import type { Context, Hono } from "hono";
import type { Entrance, RouteTraits } from "../../../doors/http/entrance.js";
import { serveAsset } from "../../../doors/web/assets.js";
import { type Page, servePage } from "../../../doors/web/layout.js";
import { type Reading, readingOf, refusalPage } from "../../../doors/web/reading.js";
import type { Dispatcher } from "../../../kernel/dispatch/dispatcher.js";
import type { Host } from "../../../kernel/host/host.js";
import type { Directory } from "../../../kernel/rows/directory.js";
import { frontPage } from "../../home/pages/front-page.js";
import { articlePage, indexPage } from "./article-page.js";
import { blockPage, reusablePage } from "./block-page.js";
import { serveImage } from "./image.js";
import { inboxPage } from "./inbox-page.js";
import { serveInvitation } from "./invitation-page.js";
import { createRender } from "./rendering.js";

export interface PageParts {
  dispatcher: Dispatcher;
  directory: Directory;
  host: Pick<Host, "markdown" | "readAsset">;
}

type Handler = (context: Context) => Promise<Response>;

export function addPageRoutes(door: Hono, enter: Entrance, { dispatcher, directory, host }: PageParts): void {
  const render = createRender(host.markdown);
  const served = (serve: (reading: Reading) => Promise<Response>, traits: RouteTraits = {}): Handler =>
    enter(traits, (visit) => {
      const reading = readingOf(dispatcher, directory, visit);
      return serve(reading).catch((error: unknown) => servePage(reading, refusalPage(error)));
    });
  const page = (build: (reading: Reading) => Promise<Page>): Handler =>
    served(async (reading) => servePage(reading, await build(reading)));

  const handlers: Record<string, Handler> = {
    "/": page(frontPage),
    "/a": page(indexPage),
    "/a/:slug": page((reading) => articlePage(reading, render)),
    "/a/:slug/blocks/:block": page((reading) => blockPage(reading, render)),
    "/a/:slug/reusable": page(reusablePage),
    "/a/:slug/images/:path": served(serveImage),
    "/a/:slug/invite": served(serveInvitation, { door: "url-lane" }),
    "/inbox": page(inboxPage),
    "/assets/:name{.+}": enter({}, ({ context }) => serveAsset(host.readAsset, context)),
  };
  for (const [path, handler] of Object.entries(handlers)) door.get(path, handler);
}
