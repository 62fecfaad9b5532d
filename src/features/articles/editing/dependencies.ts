// A block depends on link definitions, footnotes and images, which must be in every article that holds it.

import { GrammarError } from "../../../kernel/errors.js";
import type { Identified } from "../../../kernel/host/markdown.js";
import { unlessRefused } from "../markdown/refusal.js";
import { type Article, type Block, inChunks, textOf } from "../queries.js";
import type { Rights } from "../rights.js";
import type { Publication } from "../views.js";
import { findDeparture } from "./departures.js";
import type { Draft } from "./draft.js";

/**
 * Why an action is applied.
 * - `direct`: the caller asked for it.
 * - `dry_run`: to validate a new proposal. It uses only what the proposer can read, and the draft is discarded.
 * - `acceptance`: a reviewer accepted a proposal.
 */
export type EditMode = "direct" | "dry_run" | "acceptance";

/** What comes into an article with a reused block. */
type Dependencies = { definitions: string; paths: string[]; from?: string; isPublic: boolean };

async function dependenciesOf(
  draft: Draft,
  block: Block,
  target: Article,
  rights: Rights,
): Promise<Dependencies> {
  const { db, markdown } = draft.services;
  const { block_id, holders, content } = block;
  const text = textOf(target.entries);
  const sources = holders.filter((holder) => rights.reads(holder));
  const from = (sources.find((holder) => holder.public) ?? sources[0])?.slug;
  const source = from && (await draft.article(from));
  if (source) {
    const definitions = await markdown.definitionsFor(content, textOf(source.entries), text);
    const paths = await markdown.imagePaths(`${content}\n\n${definitions}`);
    return { definitions, paths, from, isPublic: source.public === 1 };
  }
  // A block that is put back gets the definitions that left with it.
  const departure = await findDeparture(db, block_id, target.slug, rights);
  const definitions = await markdown.definitionsFor(content, departure?.definitions ?? "", text);
  return { definitions, paths: [], isPublic: departure?.public === 1 };
}

async function storedImages(
  { services: { db } }: Draft,
  { from = "", paths }: Dependencies,
): Promise<string[]> {
  const images = db.selectFrom("article_images").select("path").where("slug", "=", from);
  return (await inChunks(paths, (some) => images.where("path", "in", some).execute())).map(
    ({ path }) => path,
  );
}

const WOULD_PUBLISH = "This would put private text or images into a public article.";

export function refusePublication(would_publish: Publication): GrammarError {
  const fix = "Read would_publish, and send it again with publish: true if anyone may see all of that.";
  return new GrammarError("invalid", WOULD_PUBLISH, fix, {
    rule: "publish",
    argument: "publish",
    would_publish,
  });
}

/** Refuses to publish private text or images unless the caller asked to. The error lists what would be published. */
async function requireNothingPrivate(
  draft: Draft,
  block: Block,
  dependencies: Dependencies,
  mode: EditMode,
): Promise<void> {
  const { content, content_hash } = block;
  const { definitions, paths, isPublic } = dependencies;
  // A reviewer sees only the block, so any image that it names counts, whether or not it is stored yet.
  const images = mode === "acceptance" ? paths : await storedImages(draft, dependencies);
  if (block.public && (isPublic || (!definitions && images.length === 0))) return;
  const would_publish = { content, definitions, images };
  if (mode !== "acceptance") throw refusePublication(would_publish);
  const fix = "Reject the proposal, and use BLOCK_REUSE with publish if they may be published.";
  throw new GrammarError("STALE", WOULD_PUBLISH, fix, { current_hash: content_hash, content, would_publish });
}

/** Copies a reused block's images to the target, and returns a new block of the definitions that it lacks, if any. */
export async function copyDependencies(
  draft: Draft,
  block: Block,
  target: Article,
  { rights, mode, publish }: { rights: Rights; mode: EditMode; publish?: boolean },
): Promise<Identified[]> {
  const dependencies = await dependenciesOf(draft, block, target, rights);
  if (target.public && !publish && mode !== "dry_run")
    await requireNothingPrivate(draft, block, dependencies, mode);
  const { definitions, paths, from } = dependencies;
  if (from) draft.images.push({ from, to: target.slug, paths });
  return definitions ? [{ id: draft.create(definitions, "reuse"), content: definitions }] : [];
}

/**
 * Removes the definitions that were copied in for the `removed` text, unless something else uses them.
 * Definitions that an author wrote or edited stay.
 */
export async function withoutCopiedDefinitions(
  draft: Draft,
  removed: string,
  blocks: Identified[],
): Promise<{ blocks: Identified[]; dropped: string }> {
  const { db, markdown } = draft.services;
  const candidates = removed.includes("[") ? blocks.filter(({ content }) => content.startsWith("[")) : [];
  const found = await inChunks(
    candidates.map(({ id }) => id),
    (some) =>
      db
        .selectFrom("block_versions")
        .select(["block_id", "content"])
        .where("block_id", "in", some)
        .where("version", "=", 1)
        .where("action", "in", ["reuse", "edit"])
        .execute(),
  );
  const asCopied = new Map(found.map(({ block_id, content }) => [block_id, content]));
  const copied = candidates.filter(({ id, content }) => asCopied.get(id) === content);
  if (copied.length === 0) return { blocks, dropped: "" };
  const rest = blocks.filter((block) => !copied.includes(block)).map(({ content }) => content);
  const definitions = copied.map(({ content }) => content);
  const { kept, dropped } = await markdown.dropDefinitions(removed, definitions, rest.join("\n\n"));
  const remaining = blocks.flatMap((block) => {
    const content = kept[copied.indexOf(block)] ?? block.content;
    if (content === block.content) return block;
    return content ? { id: draft.create(content, "reuse"), content } : [];
  });
  return { blocks: remaining, dropped };
}

/**
 * Gives each holder the block's new content, with the definitions and images that only other holders have. A public
 * holder gets nothing from a private one, except the images of the article `publishing`.
 */
export async function propagateEdit(
  draft: Draft,
  block: Block,
  content: string,
  holders: Article[],
  mode: EditMode,
  publishing?: string,
): Promise<void> {
  const { markdown } = draft.services;
  const editedIn = ({ entries }: Article) =>
    entries.map((entry) => (entry.id === block.block_id ? { ...entry, content } : entry));
  const offers: { source: Article; definitions: string; paths: string[] }[] = [];
  for (const source of holders.length > 1 ? holders : []) {
    const definitions = await markdown.definitionsFor(content, textOf(editedIn(source)), "");
    const paths = await markdown.imagePaths(`${content}\n\n${definitions}`);
    if (definitions || paths.length > 0) offers.push({ source, definitions, paths });
  }
  for (const target of holders) {
    const text = textOf(target.entries.filter(({ id }) => id !== block.block_id));
    if (content.includes("]:")) await markdown.checkNewLabels(block.content, content, text);
    const { blocks } = await withoutCopiedDefinitions(draft, block.content, editedIn(target));
    // Whoever proposed an edit may have no right to the private text that it names.
    const takesPrivate = mode === "direct" && !target.public;
    const open = offers.filter(({ source }) => source !== target && (source.public || takesPrivate));
    if (open.length > 0) {
      // The holder's own definitions come first, so they stay in force.
      const known = [text, ...open.map(({ definitions }) => definitions)].join("\n\n");
      const definitions = await unlessRefused(markdown.definitionsFor(content, known, text));
      if (definitions) blocks.push({ id: draft.create(definitions, "edit"), content: definitions });
    }
    for (const { source, paths } of open) draft.images.push({ from: source.slug, to: target.slug, paths });
    // First, before that article is itself given other holders' images.
    const published = offers.find(({ source }) => source !== target && source.slug === publishing);
    if (published)
      draft.images.unshift({ from: published.source.slug, to: target.slug, paths: published.paths });
    await draft.arrange(target, blocks);
  }
}
