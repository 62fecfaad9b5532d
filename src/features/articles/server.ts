import type { Capability } from "../../kernel/capability.js";
import type { Directory } from "../../kernel/rows/directory.js";
import type { BlockParts } from "./parts.js";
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

export const blockCapabilities = (parts: BlockParts, directory: Directory): Capability[] =>
  [
    articleRows,
    importRow,
    imageRows,
    blockReads,
    actionRows,
    critiqueRows,
    proposalRow,
    invitationRows,
    pasteRow,
    inboxRows,
    reviewRows,
  ].flatMap<Capability>((declare) => declare(parts, directory));
