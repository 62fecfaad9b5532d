import type { Pages } from "../../../doors/web/screen.js";
import type { Host } from "../../../kernel/host/host.js";
import { articlePage, indexPage } from "./article-page.js";
import { blockPage, reusablePage } from "./block-page.js";
import { criticsScreen, inviteCritic, pasteAnswer, setAccess } from "./console/critics.js";
import { inboxScreen, review } from "./console/inbox.js";
import { createArticle, listScreen, newArticleScreen } from "./console/list.js";
import { serveImage } from "./image.js";
import { inboxPage } from "./inbox-page.js";
import { serveInvitation } from "./invitation-page.js";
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
      "/a/:slug/invite": { build: serveInvitation, door: "url-lane" },
      "/inbox": { build: inboxPage },
    },
    section: "articles",
    menuOrder: 60,
    screens: {
      "/articles": listScreen,
      "/articles/new": newArticleScreen,
      "/articles/:slug/critics": criticsScreen,
      "/inbox": inboxScreen,
    },
    actions: {
      "article-create": createArticle,
      "article-access": setAccess,
      "article-invite": inviteCritic,
      "article-paste": pasteAnswer,
      "inbox-review": review,
    },
  };
}
