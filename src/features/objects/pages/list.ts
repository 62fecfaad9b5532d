import { html } from "hono/html";
import { GrammarError } from "../../../kernel/errors.js";
import { counted } from "../../../util/wording.js";
import type { Content } from "../../../doors/web/layout.js";
import { filterForm, input } from "../../../doors/web/forms.js";
import { empty, pager, region, table, tabs } from "../../../doors/web/parts.js";
import type { Desk, Screen } from "../../../doors/web/screen.js";
import { objectAddress } from "./object.js";

const PAGE = 50;
const KINDS = { "db:": "Stored", "file:": "Workspace files", "row:": "Rows" };

type Listing = { total: number; objects: { path: string }[]; next: string | null };

export async function listScreen(desk: Desk): Promise<Screen> {
  const prefix = desk.query("prefix") ?? "db:";
  const kinds = Object.entries(KINDS).map(([start, label]) => ({
    label,
    address: desk.link("objects", { prefix: start }),
    current: prefix.startsWith(start),
  }));
  const found = await listing(desk, prefix).catch((error: unknown) => {
    if (error instanceof GrammarError) return empty(error.message, error.fix);
    throw error;
  });
  return {
    title: "Objects",
    lead: "Text that agents share, with every version kept.",
    tools: html`<a class="button primary" href="${desk.link(["objects", "new"])}">New object</a>`,
    main: [
      region("kinds", tabs("Kinds of object", kinds)),
      filterForm(
        desk,
        "objects",
        input("prefix", "Paths that start with", { type: "search", value: prefix }),
      ),
      region("objects", html`<div class="card">${found}</div>`),
    ],
  };
}

async function listing(desk: Desk, prefix: string): Promise<Content> {
  const { objects, total, next } = await desk.read<Listing>("OBJECT_LIST", {
    prefix,
    limit: PAGE,
    cursor: desk.query("cursor"),
  });
  if (total === 0)
    return empty(
      `No path starts with “${prefix}”`,
      html`Try a shorter start, or <a href="${desk.link(["objects", "new"])}">create an object</a>.`,
    );
  return [
    table("Objects", objects, [
      {
        label: "Path",
        look: ["wide"],
        cell: ({ path }) => html`<a class="key" href="${objectAddress(desk, "content", path)}">${path}</a>`,
      },
      {
        label: "Versions",
        cell: ({ path }) =>
          html`<a href="${objectAddress(desk, "history", path)}" aria-label="History of ${path}">History</a>`,
      },
    ]),
    pager(desk, next, counted(total, "object")),
  ];
}
