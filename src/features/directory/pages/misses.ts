import { html } from "hono/html";
import type { PageContext, Screen } from "../../../doors/web/page.js";
import { badge, empty, receiptLink, table, time } from "../../../doors/web/parts.js";
import { namesOf } from "../../../doors/web/row-views.js";
import { openingOf } from "../../../doors/web/wording.js";
import { counted } from "../../../util/wording.js";

export async function missesScreen(context: PageContext): Promise<Screen> {
  const { misses, total } = await context.read("DIR_MISSES");
  const nameOf = await namesOf(
    context,
    misses.flatMap(({ actors }) => actors),
  );
  const editLink = (key: string) =>
    html` <a class="key" href="${context.link(["directory", key, "edit"])}" aria-label="Edit ${key}">${key}</a>`;
  const list = table("Missed searches", misses, [
    {
      label: "Search",
      look: ["wide"],
      cell: ({ query, empty: foundNothing, offered }) =>
        html`<a href="${context.link("directory", { q: query })}">${openingOf(query, 200)}</a> ${foundNothing > 0 && badge("found nothing", "wait")}${
          offered.length > 0 && html`<p class="quiet">Offered, and not called:${offered.map(editLink)}</p>`
        }`,
    },
    { label: "Times", look: ["number"], cell: ({ count }) => String(count) },
    {
      label: "Asked by",
      look: ["minor"],
      cell: ({ actors }) => openingOf(actors.map(nameOf).join(", "), 60),
    },
    {
      label: "Latest",
      look: ["minor"],
      cell: ({ receipt, last_at }) => receiptLink(context, receipt, time(last_at)),
    },
  ]);
  const none = empty(
    "No search has missed",
    "Searches through MCP or dispatch in the last 30 days are counted.",
  );
  return {
    costly: true,
    title: "Missed searches",
    trail: [["Directory", context.link("directory")]],
    lead: "These found nothing, or nothing that was then called. Put the searcher's words in the right row's WHEN_TO_USE.",
    main: html`<div class="card">${total > 0 ? list : none}${
      total > misses.length &&
      html`<p class="quiet">Not shown: ${counted(total - misses.length, "rarer one")}.</p>`
    }</div>`,
  };
}
