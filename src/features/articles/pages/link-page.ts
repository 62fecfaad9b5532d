import { html } from "hono/html";
import { PRIVATE_HEADERS } from "../../../doors/http/io.js";
import type { PageContext, PublicPage } from "../../../doors/web/page.js";
import { articlePath } from "./parts.js";

/** A link to another file is looked up when it is followed, so it finds an article that was imported later. */
export async function followLink(context: PageContext): Promise<PublicPage | Response> {
  const [from, link = "."] = [context.param("slug"), context.query("to")];
  const [article] = (await context.read("ARTICLE_LIST", { from, link })).articles;
  // The browser keeps the link's fragment.
  if (article)
    return new Response(null, {
      status: 302,
      headers: { ...PRIVATE_HEADERS, location: articlePath(context, article.slug) },
    });
  return {
    title: "Not found",
    status: 404,
    main: html`<h1>Not found</h1><p>The link leads to <code>${link}</code>, and no article that you can read came from that file.</p>
<p><a href="${articlePath(context, from)}">Back to the article</a> · <a href="${context.root}/a">All articles</a></p>`,
  };
}
