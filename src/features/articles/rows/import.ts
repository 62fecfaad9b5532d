import { z } from "zod";
import { Change, capability, Overtaken } from "../../../kernel/capability.js";
import { GrammarError } from "../../../kernel/errors.js";
import { oneLine } from "../../../kernel/fields.js";
import type { Database } from "../../../kernel/store/store.js";
import { authorOf, commitDraft } from "../commit.js";
import { Draft } from "../draft.js";
import type { BlockParts } from "../parts.js";
import { putArticle } from "../put.js";
import { textOf } from "../queries.js";
import { mergeImport } from "../reimport.js";
import { Rights } from "../rights.js";
import { requireSameFile } from "../same-file.js";
import type { ArticleImport } from "../views.js";
import { ARTICLE_FIELDS } from "./articles.js";

const lastImport = (db: Database, slug: string) =>
  db
    .selectFrom("article_imports")
    .select(["markdown", "title", "source"])
    .where("slug", "=", slug)
    .executeTakeFirst();

const cannotMerge = (slug: string, wasImported: boolean): GrammarError =>
  new GrammarError(
    "exists",
    wasImported
      ? `The file and the article ${slug} have both changed, by too much to merge.`
      : `The article ${slug} already exists, and did not come from an import.`,
    "Export the article and merge by hand, choose another slug, or import with overwrite to replace its text.",
  );

export const importRow = (parts: BlockParts) =>
  capability({
    key: "ARTICLE_IMPORT",
    what: "Bring in a Markdown file as an article, keeping the edits made to the article since its last import.",
    whenToUse: "the text also lives in a file, which `grammar import markdown` sends.",
    args: {
      ...ARTICLE_FIELDS,
      public: z
        .boolean()
        .optional()
        .describe("whether anyone may read it; a new article is private by default"),
      overwrite: z.boolean().default(false).describe("take the file as it is, dropping those edits"),
      file: oneLine
        .max(1000)
        .optional()
        .describe("its path within the imported folder, where an export puts it"),
      source: z
        .string()
        .max(4096)
        .optional()
        .describe("its whole path, which tells it from another file of that name"),
    },
    example: "runbook|Runbook|Drain the node first.",
    tests: ["the body_hash, and any lines that both sides changed.", "expect type(conflicts) == 'array'"],
    effect: "write",
    ontology: "articles",
    routes: ["POST /api/articles/:slug/import"],
    async run({ overwrite, file: path, source, ...put }, context) {
      const { slug, markdown: file } = put;
      new Rights(context.caller).require(slug);
      const draft = await Draft.begin(parts);
      draft.checkSize(file);
      const before = await draft.article(slug);
      const last = await lastImport(parts.db, slug);
      const imported = last?.markdown;
      const held = before && !overwrite ? textOf(before.entries) : file;
      if (imported === undefined && held !== file) throw cannotMerge(slug, false);
      if (before && last && !overwrite) {
        const wouldPublish = Boolean(before.public) && put.public === undefined;
        requireSameFile(last, { markdown: file, source }, { slug, markdown: held, wouldPublish });
      }
      const merged = mergeImport(imported ?? file, file, held);
      if (!merged) throw cannotMerge(slug, true);
      // A title that the file has not changed leaves the article's own in place.
      const title = !overwrite && put.title === last?.title ? undefined : put.title;
      const record = { markdown: file, file: path, source, title: put.title };
      const answer = await putArticle(draft, { ...put, title, markdown: merged.text }, context.baseUrl);
      return new Change(async (transaction): Promise<ArticleImport> => {
        const { db } = transaction;
        await commitDraft(transaction, draft, authorOf(context));
        if ((await lastImport(db, slug))?.markdown !== imported) throw new Overtaken();
        await db
          .insertInto("article_imports")
          .values({ slug, ...record })
          .onConflict((conflict) => conflict.column("slug").doUpdateSet(record))
          .execute();
        return { ...answer, kept_edits: merged.text !== file, conflicts: merged.conflicts };
      });
    },
  });
