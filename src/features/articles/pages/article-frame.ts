import { html } from "hono/html";
import type { Content } from "../../../doors/web/layout.js";
import type { PageContext, Screen } from "../../../doors/web/page.js";
import { tabs } from "../../../doors/web/parts.js";
import type { Reached } from "../views.js";
import { accessBadge, articlePath } from "./parts.js";

const TABS = { "": "Settings", history: "History", critics: "Critics" };

/** The heading and tabs that an article's pages in the console share. */
export function articleFrame(
  context: PageContext,
  article: Reached,
  tab: keyof typeof TABS,
  main: Content,
): Screen {
  const { slug, title } = article;
  const links = Object.entries(TABS).map(([segment, label]) => ({
    label,
    address: context.link(["articles", slug, segment]),
    current: segment === tab,
  }));
  return {
    title: tab ? `${title}: ${tab}` : title,
    heading: html`<bdi>${title}</bdi> ${accessBadge(article)}`,
    trail: [["Articles", context.link("articles")]],
    tools: html`<a class="button" href="${context.link("inbox", { slug })}">Its inbox</a><a class="button primary" href="${articlePath(context, slug)}">Read and edit</a>`,
    main: [tabs("This article", links), main],
  };
}
