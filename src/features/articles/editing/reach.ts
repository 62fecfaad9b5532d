import { GrammarError } from "../../../kernel/errors.js";
import { findRecord, reachedOf } from "../queries.js";
import type { ActionResult, Reached, RefusalDetails } from "../views.js";
import type { Draft } from "./draft.js";

/** Refuses a draft that changes, or ends the sharing with, an article that its caller did not expect. */
export async function requireExpectedReach(
  draft: Draft,
  { unshared = [] }: Pick<ActionResult, "unshared">,
  expected: string[] | undefined,
): Promise<void> {
  if (!expected) return;
  const slugs = new Set([...draft.rewrites.keys(), ...unshared.flatMap(({ articles }) => articles)]);
  const unexpected = [...slugs].filter((slug) => !expected.includes(slug));
  if (unexpected.length === 0) return;
  const reaches: Reached[] = [];
  for (const slug of [...slugs].sort()) {
    const article = await findRecord(draft.services.db, slug);
    if (article) reaches.push(reachedOf(article));
  }
  throw new GrammarError(
    "STALE",
    `This would also touch ${unexpected.join(", ")}.`,
    "If that is meant, send it again with each slug of reaches in expected_articles.",
    { reaches } satisfies RefusalDetails,
  );
}
