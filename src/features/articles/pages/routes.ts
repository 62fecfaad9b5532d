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
import { criticsScreen, inviteCritic, pasteAnswer, revokeInvitation } from "./critics.js";
import { serveImage, storeImage } from "./images.js";
import { inboxScreen, review } from "./inbox.js";
import { invitationPage } from "./invitation-page.js";
import { followLink } from "./link-page.js";
import { createRender } from "./rendering.js";
import { deleteArticle, publishArticle, renameArticle, settingsScreen, withdrawArticle } from "./settings.js";
import { ownSuggestionsPage, suggestionPage, suggestionsLink } from "./suggestion-page.js";
import { saveText, wholeTextPage } from "./whole-text.js";
import { undoChange } from "./writer-bar.js";

/**
 * @reference format Article pages
 * Reading needs no JavaScript, and sending a form does.
 *
 * | Address | Shows |
 * |---|---|
 * | `/a`, `/a/SLUG`, `/a/SLUG#BLOCK_ID` | The articles that you may read, one article, and one block in it |
 * | `/a/SLUG/blocks/BLOCK_ID` | A block's feedback and history |
 * | `/a/SLUG/text` | An editor for the whole text |
 * | `/a/SLUG/link?to=PATH` | A redirect to the article that a relative link means |
 * | `/a/SLUG/images/PATH` | A stored PNG, JPEG, GIF, WebP, AVIF, BMP, ICO or SVG, with its path encoded as one segment |
 * | `/a/SLUG/invite?share=TOKEN` | An invitation |
 * | `/suggestions`, `/suggestions/ID` | Your suggestions, and what became of one |
 *
 * A visitor's changes are sent as suggestions. Those of the owner, a signed-in member, or a `pfx:BLOCK_` token pasted
 * in the page's footer apply at once. A pasted token or an invitation is kept only in that tab. By keyboard, Tab
 * reaches each heading's link and the mark beside each block, Enter opens that block's panel, and Escape closes it.
 *
 * Markdown is shown as on GitHub, with footnotes, heading anchors and `> [!NOTE]` or `::: tip` boxes. Scripts, styles,
 * frames and forms are dropped. A remote image tells its host that someone is reading, but no referrer is sent.
 *
 * | Written | Shown as |
 * |---|---|
 * | `$x$`, `` $`x`$ ``, `\\( x \\)`, `$$x$$` or a `math` fence | MathML, up to 5,000 characters. A macro lasts for its own formula |
 * | A fence with a language | Coloured code, up to 16,000 characters (4,000 on Cloudflare). Mermaid stays code |
 * | A link to `other.md` or `./other` | A link to the article that was imported from that file, or has its slug |
 * | Front matter | Folded. Its `title` names a new article |
 *
 * An image that is pasted into an editor is stored as `images/NAME-HASH.EXT`, and stays until its article is deleted.
 */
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
      "/a/:slug/invite": { build: (context) => invitationPage(context, render), door: "url-lane" },
      "/suggestions": { build: ownSuggestionsPage },
      "/suggestions/:id": { build: suggestionPage },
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
      "invitation-revoke": needing(["TOKEN_REVOKE"], revokeInvitation),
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
    masthead: async (context) => [
      html`<a href="${context.root}/a">Articles</a>`,
      await suggestionsLink(context),
      context.inSession && html`<a href="${context.link("inbox")}">Inbox</a>`,
    ],
    footer: tokenControls,
  };
}

/** Only the script knows whether the tab holds a token, so both parts are sent, and it shows one. */
function tokenControls({ inSession }: PageContext): Content {
  const forget = html`<div class="row with-token">This tab is using a token or an invitation. <button type="button" data-sign-out>Forget it</button></div>`;
  if (inSession) return forget;
  const label = "A token with the scope pfx:BLOCK_ edits directly. Only this tab keeps it.";
  return html`${forget}<details class="needs-script without-token"><summary>Use a token</summary>${form({
    id: "token",
    attributes: html` data-token`,
    fields: input("token", label, { type: "password", required: true }),
    buttons: button("Use this token", { look: "primary" }),
  })}</details>`;
}
