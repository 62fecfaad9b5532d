import { requireUnchanged } from "../../../kernel/compare-and-swap.js";
import type { Markdown, Piece } from "../../../kernel/host/markdown.js";
import { unlessCutOff, unlessRefused } from "../markdown/refusal.js";
import { type Article, type Entry, holdersOf, summaryOf, textOf } from "../queries.js";
import type { ArticlePut } from "../views.js";
import type { Draft } from "./draft.js";
import { matchPieces } from "./matching.js";

type Put = { slug: string; markdown: string; title?: string; public?: boolean };

export function requireArticleUnchanged(slug: string, hash: string, article: Article | undefined): void {
  const current = article && { current_hash: article.body_hash, content: textOf(article.entries) };
  requireUnchanged(`The article ${slug}`, hash, current);
}

/** Gives an article a whole new text. A new one is private unless `public` says otherwise. */
export async function putArticle(draft: Draft, put: Put, baseUrl: string): Promise<ArticlePut> {
  const { slug, markdown } = put;
  const before = await draft.article(slug);
  draft.checkSize(markdown, before);
  const old = before?.entries ?? [];
  const pieces = await piecesOf(draft, old, markdown);
  const sources = matchPieces(old, pieces).map((index) => (index === undefined ? undefined : old[index]));
  const changedIds = sources.flatMap((source, index) =>
    source && source.content !== pieces[index]?.content ? source.id : [],
  );
  const holders = await holdersOf(draft.services.db, changedIds);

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

  const title = put.title || before?.title || (await draft.services.markdown.titleOf(markdown)) || slug;
  const isPublic = Number(put.public ?? before?.public ?? false);
  const isSame = before?.title === title && before.public === isPublic && textOf(old) === markdown;
  const record = isSame ? before : draft.rewrite({ slug, title, public: isPublic }, entries).record;
  draft.purpose = { action: "put", subject: "" };
  const contents = pieces.map(({ content }) => content);
  if (!isSame)
    await draft.services.markdown.renderAhead(contents, { keepFor: slug, committed: draft.committed });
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

async function piecesOf({ services: { markdown } }: Draft, old: Piece[], text: string): Promise<Piece[]> {
  const oldText = textOf(old);
  if (text === oldText) return old;
  const pieces = await markdown.divide(text);
  // An old text that is too costly to parse here can still be replaced.
  const divided = old.length > 0 && (await unlessCutOff(markdown.divide(oldText)));
  return divided ? keepBoundaries(markdown, old, divided, pieces) : pieces;
}

/** A range whose stored blocks differ from what `divide` gives. `at` is its first index in `divide`'s result. */
type Recut = { at: number; divided: Piece[]; stored: Piece[] };

/** Finds the ranges that were split or merged by hand. */
function recutsOf(stored: Piece[], divided: Piece[]): Recut[] {
  const recuts: Recut[] = [];
  let recut: Recut = { at: 0, divided: [], stored: [] };
  let [storedAt, dividedAt, lead] = [0, 0, 0];
  while (storedAt < stored.length || dividedAt < divided.length) {
    const side = lead <= 0 ? "stored" : "divided";
    const piece = side === "stored" ? stored[storedAt++] : divided[dividedAt++];
    if (!piece) break;
    recut[side].push(piece);
    lead += (side === "stored" ? 1 : -1) * (piece.content.length + piece.separator_after.length);
    if (lead !== 0) continue;
    if (recut.stored.length + recut.divided.length > 2) recuts.push(recut);
    recut = { at: dividedAt, divided: [], stored: [] };
  }
  return recuts;
}

const endingWith = (pieces: Piece[], separator_after: string): Piece[] =>
  pieces.map((piece, index) => (index === pieces.length - 1 ? { ...piece, separator_after } : piece));

/** The new pieces, with the boundaries that were set by hand wherever the text beside them has not changed. */
async function keepBoundaries(
  markdown: Markdown,
  stored: Piece[],
  divided: Piece[],
  pieces: Piece[],
): Promise<Piece[]> {
  const recuts = recutsOf(stored, divided);
  if (recuts.length === 0) return pieces;
  const byStart = new Map(recuts.map((recut) => [recut.at, recut]));
  const origins = matchPieces(divided, pieces);
  const kept: Piece[][] = [];
  for (let index = 0; index < pieces.length; ) {
    const recut = byStart.get(origins[index] ?? -1);
    const stretch = pieces.slice(index, index + (recut?.divided.length ?? 1));
    const restored = endingWith(recut?.stored ?? [], stretch.at(-1)?.separator_after ?? "");
    if (textOf(restored) === textOf(stretch)) {
      kept.push(restored);
      index += stretch.length;
      continue;
    }
    const isInPlace = recut && stretch.every((_, offset) => origins[index + offset] === recut.at + offset);
    const cut = isInPlace ? await cutAgain(markdown, recut.stored, stretch) : undefined;
    kept.push(cut ?? stretch.slice(0, 1));
    index += cut ? stretch.length : 1;
  }
  return kept.flat();
}

/**
 * Splits an edited range around the stored pieces that it still contains. Returns undefined if no such split
 * is allowed.
 */
async function cutAgain(markdown: Markdown, stored: Piece[], stretch: Piece[]): Promise<Piece[] | undefined> {
  const text = textOf(endingWith(stretch, ""));
  const pieces: Piece[] = [];
  let start = 0;
  for (const offset of edgesIn(text, endingWith(stored, ""))) {
    if (offset <= start) continue;
    const halves = await unlessRefused(markdown.split(text, [...text.slice(0, offset)].length));
    if (!halves || halves[0].content.length <= start) continue;
    pieces.push({ ...halves[0], content: halves[0].content.slice(start) });
    start = text.length - halves[1].content.length;
  }
  if (pieces.length === 0) return undefined;
  return [...pieces, { content: text.slice(start), separator_after: stretch.at(-1)?.separator_after ?? "" }];
}

/**
 * The offsets at which to split: the edges of each stored piece that has kept its distance from either end
 * of the text, or occurs only once.
 */
function* edgesIn(text: string, stored: Piece[]): Generator<number> {
  let [from, fromEnd] = [0, text.length - textOf(stored).length];
  for (const [index, { content, separator_after }] of stored.entries()) {
    const last = text.lastIndexOf(content);
    const places = text.indexOf(content, from) === last ? [from, fromEnd, last] : [from, fromEnd];
    const at = places.find((place) => place >= from && text.startsWith(content, place));
    fromEnd += content.length + separator_after.length;
    if (at === undefined) continue;
    if (index > 0) yield at;
    from = at + content.length;
    if (index < stored.length - 1) yield from;
    if (text.startsWith(separator_after, from)) from += separator_after.length;
  }
}
