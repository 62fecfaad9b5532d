import type { Markdown } from "../../kernel/host/markdown.js";
import type { Limits } from "../../kernel/limits.js";
import type { Database, Transaction } from "../../kernel/store/store.js";
import type { Services } from "../../services.js";
import { blockFamilies } from "./families.js";
import { ARTICLE_RESOURCES } from "./resources.js";
import { actionRows } from "./rows/actions.js";
import { articleRows, importRow } from "./rows/articles.js";
import { critiqueRows } from "./rows/critique.js";
import { imageRows } from "./rows/images.js";
import { invitationRows } from "./rows/invitations.js";
import { pasteRow } from "./rows/paste.js";
import { proposalRows } from "./rows/proposals.js";
import { readRows } from "./rows/reads.js";
import { inboxRows, reviewRows } from "./rows/review.js";
import { undoRows } from "./rows/undo.js";
import { shipArticle } from "./shipped.js";
import { openFeedback } from "./waiting.js";

/** The services that articles and blocks need. */
export interface ArticleServices {
  db: Database;
  markdown: Markdown;
  limits: Limits;
}

export interface FeedbackServices extends ArticleServices {
  /** Hides the address in the name under which a visitor votes. */
  voterKey: string;
}

export function start({ store: { db }, host: { markdown }, limits, directory, signer }: Services) {
  const services = { db, markdown, limits, voterKey: signer.deriveKey("voters") };
  return {
    rows: [
      ...articleRows(services),
      importRow(services),
      ...imageRows(services),
      ...readRows(services),
      ...actionRows(services),
      ...undoRows(services),
      ...critiqueRows(services),
      ...proposalRows(services),
      ...invitationRows(services, directory),
      pasteRow(services),
      ...inboxRows(services),
      ...reviewRows(services),
    ],
    waiting: openFeedback(db),
    families: blockFamilies(services, directory),
    resources: [ARTICLE_RESOURCES],
    addWithRows: (transaction: Transaction) => shipArticle(markdown, transaction),
  };
}
