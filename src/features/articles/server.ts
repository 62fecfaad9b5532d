import type { Transaction } from "../../kernel/store/store.js";
import type { Services } from "../../services.js";
import { blockFamilies } from "./families.js";
import { actionRows } from "./rows/actions.js";
import { articleRows } from "./rows/articles.js";
import { critiqueRows, proposalRow } from "./rows/critique.js";
import { imageRows } from "./rows/images.js";
import { importRow } from "./rows/import.js";
import { inboxRows } from "./rows/inbox.js";
import { invitationRows } from "./rows/invitations.js";
import { pasteRow } from "./rows/paste.js";
import { blockReads } from "./rows/reads.js";
import { reviewRows } from "./rows/review.js";
import { shipArticle } from "./shipped.js";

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
