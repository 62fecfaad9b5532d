// One editor for all of an article's Markdown.

import { html } from "hono/html";
import { editorAction, resolveConflict } from "../../../doors/web/conflict.js";
import { actionForm, button, textArea } from "../../../doors/web/forms.js";
import { restoreLineEnds } from "../../../doors/web/line-ends.js";
import type { PageContext, PublicPage } from "../../../doors/web/page.js";
import { reword } from "../../../doors/web/problems.js";
import { structured } from "../../../doors/web/row-views.js";
import { GrammarError } from "../../../kernel/errors.js";
import { toLf } from "../../../util/lines.js";
import { withConsent } from "./consent.js";
import { imageControl } from "./images.js";
import { accessBadge, articlePath } from "./parts.js";

export async function wholeTextPage(context: PageContext): Promise<PublicPage> {
  const article = structured(await context.read("ARTICLE_GET", { slug: context.param("slug") }));
  const { slug, title, body_hash, markdown } = article;
  if (!(await context.mayCall("ARTICLE_PUT")) || !context.coversArticle(slug))
    throw new GrammarError(
      "scope_mismatch",
      "You may not replace this article’s text.",
      "Sign in as its owner.",
    );
  const place = articlePath(context, slug);
  const editor = actionForm({
    id: "whole-text",
    action: "article-save",
    fixed: { slug, expected_hash: body_hash, base: toLf(markdown) },
    fields: textArea("content", "Markdown", {
      value: markdown,
      attributes: html` class="source" dir="auto"`,
    }),
    buttons: [
      button("Save", { look: "primary" }),
      button("Preview", { choice: "preview" }),
      await imageControl(context, slug, "content"),
    ],
  });
  return {
    title: `The text of ${title}`,
    head: html`<meta name="robots" content="noindex">`,
    main: html`<h1>The whole text</h1><p class="byline quiet">of <a dir="auto" href="${place}">${title}</a> ${accessBadge(article)}</p>${editor}`,
  };
}

export const saveText = editorAction(async (context, fields) => {
  const [slug, mine] = [fields.text("slug"), fields.text("content")];
  const stored = structured(await context.read("ARTICLE_GET", { slug }));
  const texts =
    stored.body_hash === fields.text("expected_hash")
      ? [mine]
      : resolveConflict(fields, [
          { label: "Markdown", base: fields.text("base"), mine, theirs: toLf(stored.markdown) },
        ]);
  const markdown = restoreLineEnds(stored.markdown, texts.join(""));
  const reaching = {
    slug,
    holders: [],
    question: "Stop sharing the blocks that you changed?",
    detail:
      "This article gets copies of its own, and these keep the old text. To change all, edit the block on the article’s page.",
    agree: "Save as copies",
  };
  const { changed } = await withConsent(fields, reaching, ({ expected_articles }) =>
    context.call("ARTICLE_PUT", { slug, markdown, expected_hash: stored.body_hash, expected_articles }),
  ).catch(reword({ otherwise: { field: "content" }, markdown: { field: "content" } }));
  return { goto: articlePath(context, slug), notice: changed ? "Saved." : "Nothing needed changing." };
});
