import { html } from "hono/html";
import { filterForm, input, select } from "../../../doors/web/forms.js";
import type { Content } from "../../../doors/web/layout.js";
import { needing, type PageContext, type Pages, type Screen } from "../../../doors/web/page.js";
import { empty, pager, region, table, tabs } from "../../../doors/web/parts.js";
import { GrammarError } from "../../../kernel/errors.js";
import { counted } from "../../../util/wording.js";
import { deleteObject, editScreen, newObjectScreen, restoreObject, saveObject } from "./editor.js";
import { changesScreen, historyScreen } from "./history.js";
import { contentScreen, objectAddress } from "./object.js";

/** A path goes in the query, where its slashes and dots mean nothing to a browser or a proxy. */
export const pages: Pages = {
  section: "objects",
  menuOrder: 50,
  screens: {
    "/objects": needing(["OBJECT_LIST"], listScreen),
    "/objects/new": needing(["OBJECT_READ", "OBJECT_MUTATE"], newObjectScreen),
    "/objects/content": needing(["OBJECT_READ"], contentScreen),
    "/objects/edit": needing(["OBJECT_READ", "OBJECT_MUTATE"], editScreen),
    "/objects/history": needing(["OBJECT_HISTORY"], historyScreen),
    "/objects/changes": needing(["OBJECT_HISTORY", "OBJECT_READ"], changesScreen),
  },
  actions: {
    "object-save": needing(["OBJECT_READ", "OBJECT_MUTATE"], saveObject),
    "object-restore": needing(["OBJECT_READ", "OBJECT_MUTATE"], restoreObject),
    "object-delete": needing(["OBJECT_DELETE"], deleteObject),
  },
};

const PAGE = 50;
const KINDS = { "db:": "Stored", "file:": "Workspace files", "row:": "Rows" };

async function listScreen(context: PageContext): Promise<Screen> {
  const prefix = context.query("prefix") ?? "db:";
  const deleted = context.query("deleted");
  const kinds = Object.entries(KINDS).map(([start, label]) => ({
    label,
    address: context.link("objects", { prefix: start, deleted }),
    current: prefix.startsWith(start),
  }));
  const found = await listing(context, prefix, deleted).catch((error: unknown) => {
    if (error instanceof GrammarError) return empty(error.message, error.fix);
    throw error;
  });
  return {
    title: "Objects",
    lead: "Text that agents share, with every version kept.",
    tools: html`<a class="button primary" href="${context.link(["objects", "new"])}">New object</a>`,
    // Counting walks a whole folder, or reads every path.
    costly: true,
    main: [
      region("kinds", tabs("Kinds of object", kinds)),
      filterForm(context, "objects", [
        input("prefix", "Paths that start with", { type: "search", value: prefix }),
        select(
          "deleted",
          "Show",
          [
            ["", "those that exist"],
            ["true", "those that were deleted"],
          ],
          { value: deleted },
        ),
      ]),
      region("objects", html`<div class="card">${found}</div>`),
    ],
  };
}

async function listing(context: PageContext, prefix: string, deleted?: string): Promise<Content> {
  const { objects, total, next } = await context.read("OBJECT_LIST", {
    prefix,
    deleted,
    limit: PAGE,
    cursor: context.query("cursor"),
  });
  if (total === 0 && deleted) return empty(`Nothing that starts with “${prefix}” has been deleted`);
  if (total === 0)
    return empty(
      `No path starts with “${prefix}”`,
      html`Try a shorter start, or <a href="${context.link(["objects", "new"])}">create an object</a>.`,
    );
  return [
    table("Objects", objects, [
      {
        label: "Path",
        look: ["wide"],
        cell: ({ path }) =>
          html`<a class="key" href="${objectAddress(context, "content", path)}">${path}</a>`,
      },
      {
        label: "Versions",
        cell: ({ path }) =>
          html`<a href="${objectAddress(context, "history", path)}" aria-label="History of ${path}">History</a>`,
      },
    ]),
    pager(context, next, counted(total, deleted ? "deleted object" : "object")),
  ];
}
