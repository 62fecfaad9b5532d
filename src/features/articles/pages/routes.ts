import { html } from "hono/html";
import { PRIVATE_HEADERS } from "../../../doors/http/io.js";
import { button, form, input } from "../../../doors/web/forms.js";
import type { Content } from "../../../doors/web/layout.js";
import { needing, type PageContext, type Pages } from "../../../doors/web/page.js";
import type { Host } from "../../../kernel/host/host.js";
import { articlePage, indexPage } from "./article-page.js";
import { blockPage, reusablePage } from "./block-page.js";
import { createArticle, listScreen, newArticleScreen, setAccess } from "./console.js";
import { criticsScreen, inviteCritic, pasteAnswer } from "./critics.js";
import { inboxScreen, review } from "./inbox.js";
import { serveInvitation } from "./invitation-page.js";
import { followLink } from "./link-page.js";
import { createRender } from "./rendering.js";

export function createPages(host: Host): Pages {
  const render = createRender(host.markdown);
  return {
    public: {
      "/a": { build: indexPage },
      "/a/:slug": { build: (context) => articlePage(context, render) },
      "/a/:slug/blocks/:block": { build: (context) => blockPage(context, render) },
      "/a/:slug/reusable": { build: reusablePage },
      "/a/:slug/images/:path": { build: serveImage },
      "/a/:slug/link": { build: followLink },
      "/a/:slug/invite": { build: serveInvitation, door: "url-lane" },
    },
    section: "articles",
    menuOrder: 60,
    screens: {
      "/articles": needing(["ARTICLE_LIST"], listScreen),
      "/articles/new": needing(["ARTICLE_PUT"], newArticleScreen),
      "/articles/:slug/critics": needing(["ARTICLE_GET"], criticsScreen),
      "/inbox": needing(["REVIEW_INBOX"], inboxScreen),
    },
    aliases: { "/inbox": needing(["REVIEW_INBOX"], inboxScreen) },
    actions: {
      "article-create": needing(["ARTICLE_PUT"], createArticle),
      "article-access": needing(["ARTICLE_UPDATE"], setAccess),
      "article-invite": needing(["ARTICLE_INVITE"], inviteCritic),
      "article-paste": needing(["REVIEW_PASTE"], pasteAnswer),
      "inbox-review": needing([], review),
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

/** An SVG that is opened by itself is a document, so it gets no script and no origin. */
const IMAGE_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:; sandbox";

async function serveImage({ read, param }: PageContext): Promise<Response> {
  const { base64, mime_type } = await read("ARTICLE_IMAGE_GET", {
    slug: param("slug"),
    path: param("path"),
  });
  return new Response(Buffer.from(base64, "base64"), {
    headers: { ...PRIVATE_HEADERS, "content-type": mime_type, "content-security-policy": IMAGE_POLICY },
  });
}
