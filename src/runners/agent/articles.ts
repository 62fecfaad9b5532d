import type { Authority } from "../../kernel/authority/authority.js";
import type { CallContext } from "../../kernel/context.js";
import { GrammarError } from "../../kernel/errors.js";
import type { PathFamily } from "../../kernel/path-family.js";
import type { Database } from "../../kernel/store/store.js";

/** An article's text as it is now, read on the authority of the row's author. */
export type ReadArticle = (slug: string, author: string, context: CallContext) => Promise<string>;

export function articleReader(
  families: ReadonlyMap<string, PathFamily>,
  authority: Authority,
  db: Database,
): ReadArticle {
  return async (slug, author, context) => {
    const family = families.get("article");
    const caller = await authority.callerNamed(author);
    const text = await family
      ?.open(slug, "read", { ...context, signal: context.signal, caller })
      .then((article) => article.read(db))
      .catch((error: unknown) => {
        if (error instanceof GrammarError && error.code === "not_found") return undefined;
        throw error;
      });
    if (text !== undefined) return text;
    throw new GrammarError(
      "unavailable",
      `The agent's prompt includes the article ${slug}, which does not exist.`,
      `Ask the owner to create it, or to remove {{article:${slug}}} from the row.`,
      { article: slug },
    );
  };
}
