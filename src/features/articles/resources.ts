import type { ResourceKind } from "../../kernel/resource-kind.js";

export const ARTICLE_RESOURCES: ResourceKind = {
  path: "articles",
  variable: "{slug}",
  description: "An article, as Markdown.",
  mimeType: "text/markdown",
  listedBy: "ARTICLE_LIST",
  readBy: "ARTICLE_GET",
  async page(call, cursor) {
    const { articles, next } = await call("ARTICLE_LIST", { limit: 500, cursor });
    return { items: articles.map(({ slug, title }) => ({ name: slug, title })), next };
  },
  read: async (call, slug) => String(await call("ARTICLE_GET", { slug, format: "markdown" })),
};
