import type { Migration } from "./migration.js";

/** A verdict counts for the first token of its lineage, unless an invitation cast it. */
const voter = `case when tokens.invitation is null and block_feedback.type = 'verdict'
  then substr(tokens.lineage, 1, length(tokens.id)) else tokens.id end`;

// No stored vote is uncounted here. Those whose voter is known are replaced by that voter's next.
export const feedbackAuthors: Migration = () => [
  "alter table block_feedback add column author text",
  `update block_feedback set author = (
    select case when receipts.actor = 'owner' then 'owner' else ${voter} end
    from receipts left join tokens on tokens.id = receipts.actor
    where receipts.id = block_feedback.receipt and receipts.key <> 'REVIEW_PASTE'
  ) where type <> 'reply'`,
  `update block_feedback set author = 'pasted ' || lower(actor) where type = 'verdict'
    and exists (select 1 from receipts where receipts.id = block_feedback.receipt and key = 'REVIEW_PASTE')`,
  `update block_feedback set author = (select author from block_feedback as said where said.id = block_feedback.reply_to)
    where type = 'reply'`,
  "create index feedback_by_author on block_feedback (author, block_id) where author is not null",
];
