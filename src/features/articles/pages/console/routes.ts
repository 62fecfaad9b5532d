import type { SectionRoutes } from "../../../../doors/web/screen.js";
import { criticsScreen, inviteCritic, pasteAnswer, setAccess } from "./critics.js";
import { inboxScreen, review } from "./inbox.js";
import { createArticle, listScreen, newArticleScreen } from "./list.js";

export const articleRoutes: SectionRoutes = {
  section: "articles",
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
