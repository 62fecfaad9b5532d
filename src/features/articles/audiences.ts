// Who reads what was said in an article, once that article is published, withdrawn or deleted.
import { sql } from "kysely";
import { revokeToken } from "../../kernel/authority/tokens/tokens.js";
import type { Database, Transaction } from "../../kernel/store/store.js";
import { writtenIn } from "./visibility.js";

/** What was said in public shows only while an article in which it was said is public. */
export async function updateFeedbackAudience(db: Database, slug: string): Promise<void> {
  const isShown = sql<number>`case when exists (select 1 from articles where articles.public = 1
    and ' ' || block_feedback.audience || ' ' like '% ' || articles.slug || ' %') then 1 else 0 end`;
  await db
    .updateTable("block_feedback")
    .set({ public: isShown })
    .where("made_in_public", "=", 1)
    .where(writtenIn(slug))
    .execute();
}

/** Leaves nothing of a deleted article to the next one with its slug, or to that one's readers. */
export async function forgetArticle(transaction: Transaction, slug: string): Promise<void> {
  const { db } = transaction;
  await updateFeedbackAudience(db, slug);
  const audience = sql<string>`trim(replace(' ' || audience || ' ', ${` ${slug} `}, ' '))`;
  await db.updateTable("block_feedback").set({ fingerprint: null }).where("audience", "=", slug).execute();
  await db.updateTable("block_feedback").set({ audience }).where(writtenIn(slug)).execute();
  await db.updateTable("block_versions").set({ audience }).where(writtenIn(slug)).execute();
  const invitations = await db.selectFrom("tokens").select("id").where("invitation", "=", slug).execute();
  for (const { id } of invitations) await revokeToken(transaction, id);
}
