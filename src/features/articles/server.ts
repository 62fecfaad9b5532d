import type { Markdown } from "../../kernel/host/markdown.js";
import type { Limits } from "../../kernel/limits.js";
import type { Database, Transaction } from "../../kernel/store/store.js";
import type { Services } from "../../services.js";
import { blockFamilies } from "./families.js";
import { actionRows } from "./rows/actions.js";
import { articleRows, importRow } from "./rows/articles.js";
import { critiqueRows, proposalRow } from "./rows/critique.js";
import { imageRows } from "./rows/images.js";
import { invitationRows, pasteRow } from "./rows/invitations.js";
import { blockReads } from "./rows/reads.js";
import { inboxRows, reviewRows } from "./rows/review.js";
import { shipArticle } from "./shipped.js";

export interface BlockParts {
  db: Database;
  markdown: Markdown;
  limits: Limits;
}

export function start({ store: { db }, host: { markdown }, limits, directory }: Services) {
  const parts = { db, markdown, limits };
  return {
    rows: [
      ...articleRows(parts),
      importRow(parts),
      ...imageRows(parts),
      ...blockReads(parts),
      ...actionRows(parts),
      ...critiqueRows(parts),
      proposalRow(parts),
      ...invitationRows(parts, directory),
      pasteRow(parts),
      ...inboxRows(parts),
      ...reviewRows(parts),
    ],
    families: blockFamilies(parts, directory),
    addWithRows: (transaction: Transaction) => shipArticle(markdown, transaction),
  };
}
