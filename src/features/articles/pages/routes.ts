import { html } from "hono/html";
import { button, form, input } from "../../../doors/web/forms.js";
import type { Content } from "../../../doors/web/layout.js";
import { needing, type PageContext, type Pages } from "../../../doors/web/page.js";
import type { Host } from "../../../kernel/host/host.js";
import { historyScreen, putBlockBack } from "./article-history.js";
import { articlePage, indexPage } from "./article-page.js";
import { blockActions, withPreview } from "./block-actions.js";
import { castVote, postComment } from "./block-feedback.js";
import { restoreVersion } from "./block-history.js";
import { blockPage, reusablePage } from "./block-page.js";
import { createArticle, listScreen, newArticleScreen } from "./console.js";
import { criticsScreen, inviteCritic, pasteAnswer } from "./critics.js";
import { serveImage, storeImage } from "./images.js";
import { inboxScreen, review } from "./inbox.js";
import { serveInvitation } from "./invitation-page.js";
import { followLink } from "./link-page.js";
import { createRender } from "./rendering.js";
import { deleteArticle, publishArticle, renameArticle, settingsScreen, withdrawArticle } from "./settings.js";
import { saveText, wholeTextPage } from "./whole-text.js";
import { undoChange } from "./writer-bar.js";

export function createPages(host: Host): Pages {
  const render = createRender(host.markdown);
  return {
    public: {
      "/a": { build: indexPage },
      "/a/:slug": { build: (context) => articlePage(context, render) },
      "/a/:slug/blocks/:block": { build: (context) => blockPage(context, render) },
      "/a/:slug/text": { build: wholeTextPage },
      "/a/:slug/reusable": { build: reusablePage },
      "/a/:slug/images/:path": { build: serveImage },
      "/a/:slug/link": { build: followLink },
      "/a/:slug/invite": { build: serveInvitation, door: "url-lane" },
    },
    section: "articles",
    menuOrder: 60,
    screens: {
      "/articles": needing(["ARTICLE_LIST"], listScreen),
      "/articles/-/new": needing(["ARTICLE_PUT"], newArticleScreen),
      "/articles/:slug": needing(["BLOCK_GRAPH"], settingsScreen),
      "/articles/:slug/history": needing(["ARTICLE_GET", "BLOCK_CHANGES", "BLOCK_DELETED"], historyScreen),
      "/articles/:slug/critics": needing(["ARTICLE_GET"], criticsScreen),
      "/inbox": needing(["REVIEW_INBOX"], inboxScreen),
    },
    aliases: { "/inbox": needing(["REVIEW_INBOX"], inboxScreen) },
    actions: {
      "article-create": needing(["ARTICLE_PUT"], createArticle),
      "article-rename": needing(["ARTICLE_UPDATE", "BLOCK_GRAPH"], renameArticle),
      "article-publish": needing(["ARTICLE_UPDATE", "BLOCK_GRAPH"], publishArticle),
      "article-withdraw": needing(["ARTICLE_UPDATE", "BLOCK_GRAPH"], withdrawArticle),
      "article-delete": needing(["ARTICLE_DELETE", "BLOCK_GRAPH"], deleteArticle),
      "block-put-back": needing(["BLOCK_REUSE"], putBlockBack),
      "article-invite": needing(["ARTICLE_INVITE"], inviteCritic),
      "article-paste": needing(["REVIEW_PASTE"], pasteAnswer),
      "inbox-review": needing([], review),
    },
    publicActions: {
      ...blockActions(render),
      "block-comment": needing(["BLOCK_COMMENT"], postComment),
      "block-vote": needing(["BLOCK_VERDICT"], castVote),
      "block-restore": needing(["BLOCK_RESTORE"], restoreVersion),
      "block-undo": needing(["BLOCK_UNDO"], undoChange),
      "article-save": needing(["ARTICLE_PUT"], withPreview(render, saveText)),
      "article-image": needing(["ARTICLE_IMAGE_PUT"], storeImage),
    },
    masthead: ({ root, inSession, link }) =>
      html`<a href="${root}/a">Articles</a>${inSession && html`<a href="${link("inbox")}">Inbox</a>`}`,
    footer: tokenControls,
  };
}

function tokenControls({ kind, inSession }: PageContext): Content {
  if (inSession) return false;
  if (kind === "token")
    return html`<div class="row">You are using a token. <button type="button" data-sign-out>Forget it</button></div>`;
  const label = "A token with the scope pfx:BLOCK_ edits directly. Only this tab keeps it.";
  return html`<details class="needs-script"><summary>Use a token</summary>${form({
    id: "token",
    attributes: html` data-action="token" data-token`,
    fields: input("token", label, { type: "password", required: true }),
    buttons: button("Use this token", { look: "primary" }),
  })}</details>`;
}
