// The definitions and images that a block needs in each article that holds it.
import { GrammarError } from "../core/errors.js";
import type { Identified } from "../core/markdown.js";
import type { Draft } from "./draft.js";
import { unlessRefused } from "./markdown/refusal.js";
import { type Article, type Block, textOf } from "./queries.js";
import type { Rights } from "./rights.js";

/** A trial tries a proposal out, on what its author can read, and its draft is thrown away. */
export type Occasion = "direct" | "trial" | "acceptance";

const OPENS_WITH_DEFINITION = /^\s*\[[^\]]+\]:/;

/** Brings a reused block's images, and gives the block of definitions that it needs, if any. */
export async function bringAlong(
  draft: Draft,
  { holders, content, content_hash }: Block,
  target: Article,
  rights: Rights,
  occasion: Occasion,
): Promise<Identified[]> {
  const { markdown } = draft.parts;
  const sources = holders.filter((holder) => rights.reads(holder));
  const from = (sources.find((holder) => holder.public) ?? sources[0])?.slug;
  const source = from && (await draft.article(from));
  if (!source) return [];
  const definitions = await markdown.definitionsFor(content, textOf(source.entries), textOf(target.entries));
  const paths = await markdown.imagePaths(`${content}\n\n${definitions}`);
  // The reviewer is shown the block, and not what comes with it.
  if (occasion === "acceptance" && target.public && !source.public && (definitions || paths.length > 0)) {
    throw new GrammarError(
      "STALE",
      `The block's definitions or images would come from ${source.slug}, which is private, into a public article.`,
      "Reject the proposal, and use BLOCK_REUSE if they may be published.",
      { current_hash: content_hash, content },
    );
  }
  draft.images.push({ from: source.slug, to: target.slug, paths });
  return definitions ? [{ id: draft.create(definitions, "reuse"), content: definitions }] : [];
}

/** Refuses new content whose definitions would change how the article's other blocks read. */
export async function requireNoClash(draft: Draft, content: string, { entries }: Article): Promise<void> {
  // A block of definitions is how a reference that was written first gets its meaning.
  const own = OPENS_WITH_DEFINITION.test(content) ? `\n\n${content}` : "";
  await draft.parts.markdown.definitionsFor(content, "", textOf(entries) + own);
}

/** Gives each holder the block's new content, with the definitions and images that only other holders have. */
export async function spreadEdit(
  draft: Draft,
  block: Block,
  content: string,
  holders: Article[],
  occasion: Occasion,
): Promise<void> {
  const { markdown } = draft.parts;
  const editedIn = ({ entries }: Article) =>
    entries.map((entry) => (entry.id === block.block_id ? { ...entry, content } : entry));
  const offers: { source: Article; definitions: string; paths: string[] }[] = [];
  for (const source of holders.length > 1 ? holders : []) {
    const definitions = await markdown.definitionsFor(content, textOf(editedIn(source)), "");
    const paths = await markdown.imagePaths(`${content}\n\n${definitions}`);
    if (definitions || paths.length > 0) offers.push({ source, definitions, paths });
  }
  for (const target of holders) {
    const blocks: Identified[] = editedIn(target);
    // Whoever proposed an edit may have no right to the private text that it names.
    const takesPrivate = occasion === "direct" && !target.public;
    const open = offers.filter(({ source }) => source !== target && (source.public || takesPrivate));
    if (open.length > 0) {
      const text = textOf(target.entries.filter(({ id }) => id !== block.block_id));
      // The holder's own definitions come first, so they stay in force.
      const known = [text, ...open.map(({ definitions }) => definitions)].join("\n\n");
      const definitions = await unlessRefused(markdown.definitionsFor(content, known, text));
      if (definitions) blocks.push({ id: draft.create(definitions, "edit"), content: definitions });
    }
    for (const { source, paths } of open) draft.images.push({ from: source.slug, to: target.slug, paths });
    await draft.arrange(target, blocks);
  }
}
