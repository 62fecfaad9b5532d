import { requireUnchanged } from "../../kernel/compare-and-swap.js";
import type { Piece } from "../../kernel/host/markdown.js";
import { keepBoundaries } from "./boundaries.js";
import type { Draft } from "./draft.js";
import { matchPieces } from "./matching.js";
import { type Article, type Entry, holdersOf, summaryOf, textOf } from "./queries.js";
import type { ArticlePut } from "./views.js";

const LONGEST_GUESSED_TITLE = 200;

export type Put = { slug: string; markdown: string; title?: string; public?: boolean };

export function requireArticleUnchanged(slug: string, hash: string, article: Article | undefined): void {
  const current = article && { current_hash: article.body_hash, content: textOf(article.entries) };
  requireUnchanged(`The article ${slug}`, hash, current);
}

/** Gives an article a whole new text. A new one is private unless `public` says otherwise. */
export async function putArticle(draft: Draft, put: Put, baseUrl: string): Promise<ArticlePut> {
  const { slug, markdown } = put;
  draft.checkSize(markdown);
  const before = await draft.article(slug);
  const old = before?.entries ?? [];
  const pieces = await piecesOf(draft, old, markdown);
  const sources = matchPieces(old, pieces).map((index) => (index === undefined ? undefined : old[index]));
  const changedIds = sources.flatMap((source, index) =>
    source && source.content !== pieces[index]?.content ? source.id : [],
  );
  const holders = await holdersOf(draft.parts.db, changedIds);

  const edited: string[] = [];
  const copied: ArticlePut["copied"] = [];
  const entries = pieces.map(({ content, separator_after }, index): Entry => {
    const source = sources[index];
    let id = source?.id ?? draft.create(content, "put");
    if (source && (holders.get(id)?.length ?? 0) > 1) {
      id = draft.create(content, "copy");
      draft.leave(slug, source.id, { fate: "copied", successor: id });
      copied.push({ block_id: id, copied_from: source.id });
    } else if (source && source.content !== content) {
      draft.revise(id, source.current_version, content, "put");
      edited.push(id);
    }
    return { id, content, separator_after };
  });

  const title = put.title || before?.title || firstHeading(pieces) || slug;
  const isPublic = Number(put.public ?? before?.public ?? false);
  const isSame = before?.title === title && before.public === isPublic && textOf(old) === markdown;
  const record = isSame ? before : draft.rewrite({ slug, title, public: isPublic }, entries).record;
  const matched = new Set(sources.filter(Boolean));
  return {
    ...summaryOf(record),
    url: `${baseUrl}/a/${slug}`,
    created: !before,
    changed: !isSame,
    kept: matched.size - changedIds.length,
    edited,
    added: pieces.length - matched.size,
    removed: old.filter((entry) => !matched.has(entry)).map(({ id }) => id),
    copied,
    notice:
      copied.length > 0
        ? "The changed blocks in copied are shared, so this article now has its own copies and the other articles are as they were. BLOCK_EDIT changes a block everywhere."
        : undefined,
  };
}

async function piecesOf({ parts: { markdown } }: Draft, old: Piece[], text: string): Promise<Piece[]> {
  const oldText = textOf(old);
  if (text === oldText) return old;
  const pieces = await markdown.divide(text);
  return old.length === 0 ? pieces : keepBoundaries(markdown, old, await markdown.divide(oldText), pieces);
}

function firstHeading(pieces: Piece[]): string | undefined {
  const opening = pieces.slice(0, 3).find(({ content }) => /^\s*# /.test(content));
  return /# (.*)/
    .exec(opening?.content ?? "")?.[1]
    ?.trim()
    .slice(0, LONGEST_GUESSED_TITLE)
    .toWellFormed();
}
