import { requireUnchanged } from "../../../kernel/compare-and-swap.js";
import { GrammarError } from "../../../kernel/errors.js";
import type { Identified, Piece } from "../../../kernel/host/markdown.js";
import { refusal } from "../markdown/refusal.js";
import { type Article, type Block, type Entry, textOf } from "../queries.js";
import type { Rights } from "../rights.js";
import type { ActionResult } from "../views.js";
import {
  copyDependencies,
  type EditMode,
  propagateEdit,
  refusePublication,
  withoutCopiedDefinitions,
} from "./dependencies.js";
import type { Draft } from "./draft.js";
import { indexOfPlace, type Pinned, type Place, type Placed, requireCurrent, Targets } from "./targets.js";

const invalid = (message: string, fix: string): GrammarError => new GrammarError("invalid", message, fix);

type Written = { content: string; divide?: boolean };

/** Applies the block actions to a draft. Nothing is stored until the draft is committed. */
export class Editor {
  readonly targets: Targets;

  constructor(
    private readonly draft: Draft,
    private readonly rights: Rights,
    private readonly mode: EditMode = "direct",
  ) {
    this.targets = new Targets(draft, rights, mode);
  }

  async edit(args: Pinned & Written & { slug?: string; publish?: boolean }): Promise<ActionResult> {
    const { block, holders } = await this.targets.everywhere(args);
    const content = args.content === block.content ? block.content : await this.checked(args.content);
    if (content === block.content) return this.finish("edit", block);
    this.draft.revise(block.block_id, block.current_version, content, "edit");
    await propagateEdit(this.draft, block, content, holders, this.mode, args.publish ? args.slug : undefined);
    // A block of several paragraphs was merged on purpose.
    if (args.divide && (await this.draft.services.markdown.divide(block.content)).length === 1)
      await this.divide(block.block_id, "edit");
    return this.finish("edit", block);
  }

  async restore(args: Pinned & { version: number; slug?: string; publish?: boolean }): Promise<ActionResult> {
    const { block, holders } = await this.targets.everywhere(args);
    const { content, wasPublic } = await this.targets.version(block, args.version);
    if (content === block.content) return this.finish("restore", block);
    if (!wasPublic && !args.publish && holders.some((holder) => holder.public))
      throw refusePublication({ content, definitions: "", images: [] });
    this.draft.revise(block.block_id, block.current_version, content, "restore");
    await propagateEdit(this.draft, block, content, holders, this.mode);
    return this.finish("restore", block);
  }

  async split(args: Placed & { split_at: number }): Promise<ActionResult> {
    const { block } = await this.targets.locate(args);
    return this.cut(block, await this.draft.services.markdown.split(block.content, args.split_at), "split");
  }

  async isolate(args: Placed & { selected_text: string }): Promise<ActionResult> {
    const { block } = await this.targets.locate(args);
    const { pieces, selected } = await this.draft.services.markdown.isolate(
      block.content,
      args.selected_text,
    );
    const result = await this.cut(block, pieces, "isolate");
    return { ...result, selected_block_id: [result, ...result.new_blocks][selected]?.block_id };
  }

  async merge(args: Placed & { next_hash: string }): Promise<ActionResult> {
    const { article, position } = await this.targets.locate(args);
    const [first, next] = article.entries.slice(position, position + 2);
    if (!first || !next)
      throw invalid("The last block has none after it to merge with.", "Name the first of the two blocks.");
    requireUnchanged(`The block after ${first.id}`, args.next_hash, {
      block_id: next.id,
      current_hash: next.content_hash,
      content: next.content,
    });
    const content = textOf([first]) + next.content;
    const merged = {
      id: this.draft.create(content, "merge"),
      content,
      separator_after: next.separator_after,
    };
    const { entries } = article;
    this.draft.rewrite(article, [...entries.slice(0, position), merged, ...entries.slice(position + 2)]);
    const origins = [first.id, next.id];
    this.draft.merges.push({ block_id: merged.id, origins });
    const sharing = await this.replace(article, origins, "merged", merged.id);
    return { ...this.finish("merge", merged.id), merged_from: origins, ...sharing };
  }

  async move(args: Placed & Place): Promise<ActionResult> {
    const { article, block, position } = await this.targets.locate(args);
    const index = await indexOfPlace(this.draft.services.db, article, args, this.rights, block.block_id);
    if (index === position) return this.finish("move", block);
    const entries = [...article.entries];
    entries.splice(index, 0, ...entries.splice(position, 1));
    await this.reorder(article, entries, block.block_id);
    return this.finish("move", block);
  }

  async reuse(args: Placed & Place & { publish?: boolean }): Promise<ActionResult> {
    const { draft, rights, mode } = this;
    const article = await this.targets.target(args.slug);
    const block = await draft.block(args.block_id, rights);
    requireCurrent(block, args.expected_hash);
    if (article.entries.some(({ id }) => id === block.block_id))
      throw invalid(
        `${article.slug} already holds this block.`,
        "A block appears once in an article. Move it instead.",
      );
    const blocks = await this.withBlockAt(article, args, { id: block.block_id, content: block.content });
    blocks.push(...(await copyDependencies(draft, block, article, { rights, mode, publish: args.publish })));
    await this.reorder(article, blocks, block.block_id);
    return this.finish("reuse", block);
  }

  async insert(args: Place & Written & { slug: string }): Promise<ActionResult> {
    const article = await this.targets.target(args.slug);
    const content = await this.checked(args.content);
    await this.draft.services.markdown.checkNewLabels("", content, textOf(article.entries));
    const id = this.draft.create(content, "insert");
    await this.reorder(article, await this.withBlockAt(article, args, { id, content }), id);
    if (args.divide) await this.divide(id, "insert");
    return this.finish("insert", id);
  }

  async copy(args: Placed): Promise<ActionResult> {
    const { article, block } = await this.targets.locate(args);
    const id = this.draft.create(block.content, "copy");
    this.draft.rewrite(
      article,
      article.entries.map((entry) => (entry.id === block.block_id ? { ...entry, id } : entry)),
    );
    return { ...this.finish("copy", id), ...(await this.replace(article, [block.block_id], "copied", id)) };
  }

  async delete(args: Placed): Promise<ActionResult> {
    const { article, block } = await this.targets.locate(args);
    const others = article.entries.filter(({ id }) => id !== block.block_id);
    const { blocks, dropped } = await withoutCopiedDefinitions(this.draft, block.content, others);
    this.draft.leave(article.slug, block.block_id, { definitions: dropped });
    await this.reorder(article, blocks, block.block_id);
    return this.finish("delete", block);
  }

  private async withBlockAt(article: Article, place: Place, block: Identified): Promise<Identified[]> {
    const index = await indexOfPlace(this.draft.services.db, article, place, this.rights);
    return [...article.entries.slice(0, index), block, ...article.entries.slice(index)];
  }

  /** Arranges the blocks after one was moved, added or removed, and keeps each list's first number. */
  private async reorder(article: Article, blocks: Identified[], changed: string): Promise<void> {
    const { draft } = this;
    const { entries } = await draft.arrange(article, blocks);
    const heads = new Map<string, string>();
    for (const { id, content } of await draft.services.markdown.keepListStarts(
      article.entries,
      entries,
      changed,
    )) {
      const stored = draft.versions.has(id) ? undefined : await draft.block(id, this.rights);
      const others = stored?.holders.filter(({ slug }) => slug !== article.slug) ?? [];
      if (others.some((holder) => this.mode !== "dry_run" || this.rights.reads(holder))) {
        throw refusal(
          "list_start",
          `The list would start at the number of ${id}, and a new number would change other articles that share it.`,
          "Give that block the list's first number with BLOCK_EDIT, or make it this article's own with BLOCK_COPY, and try again.",
        );
      }
      draft.revise(id, stored?.current_version ?? 0, content, stored ? "renumber" : "insert");
      heads.set(id, content);
    }
    if (heads.size === 0) return;
    await draft.arrange(
      article,
      blocks.map(({ id, content }) => ({ id, content: heads.get(id) ?? content })),
    );
  }

  /** Notes that a new block took the place of these, and says which articles it no longer shares them with. */
  private async replace(
    { slug }: Article,
    ids: string[],
    fate: "merged" | "copied",
    successor: string,
  ): Promise<Pick<ActionResult, "unshared">> {
    const unshared: ActionResult["unshared"] = [];
    for (const block_id of ids) {
      this.draft.leave(slug, block_id, { fate, successor });
      const { holders } = await this.draft.block(block_id, this.rights);
      const others = holders.filter((holder) => holder.slug !== slug && this.rights.reads(holder));
      if (others.length > 0) unshared.push({ block_id, articles: others.map((holder) => holder.slug) });
    }
    return { unshared };
  }

  private checked(content: string): Promise<string> {
    this.draft.checkSize(content);
    return this.draft.services.markdown.checkContent(content);
  }

  /** Divides the text that the draft gives a block, as an article's would be. */
  private async divide(id: string, action: string): Promise<void> {
    const { draft } = this;
    const { content = "", version = 1 } = draft.versions.get(id) ?? {};
    const pieces = await draft.services.markdown.divide(content);
    if (pieces.length < 2) return;
    const identified = pieces.map((piece, index) => {
      if (index > 0) return { ...piece, id: draft.create(piece.content, "insert") };
      draft.revise(id, version - 1, piece.content, action);
      return { ...piece, id };
    });
    for (const { record, entries } of [...draft.rewrites.values()])
      draft.rewrite(record, withPieces(entries, id, identified));
  }

  private async cut(block: Block, pieces: Piece[], action: string): Promise<ActionResult> {
    const { block_id } = block;
    const identified = pieces.map((piece, index) => {
      if (index > 0) return { ...piece, id: this.draft.create(piece.content, action) };
      this.draft.revise(block_id, block.current_version, piece.content, action);
      return { ...piece, id: block_id };
    });
    for (const article of await this.targets.holders(block))
      this.draft.rewrite(article, withPieces(article.entries, block_id, identified));
    return this.finish(action, block);
  }

  /** Names the change, and gives its result. The subject is a block that was read, or the id of one that is new. */
  private finish(action: string, subject: Block | string): ActionResult {
    const { draft } = this;
    const block = typeof subject === "string" ? undefined : subject;
    const block_id = block?.block_id ?? String(subject);
    const written = draft.versions.get(block_id);
    draft.purpose = { action, subject: written?.content ?? block?.content ?? "" };
    return {
      block_id,
      content_hash: written?.content_hash ?? block?.content_hash ?? "",
      current_version: written?.version ?? block?.current_version ?? 1,
      new_blocks: [...draft.versions]
        .filter(([id, { version }]) => id !== block_id && version === 1)
        .map(([id, { content_hash }]) => ({ block_id: id, content_hash })),
      articles: draft.changedArticles,
    };
  }
}

/** The last piece takes the separator of the block that the pieces replace. */
const withPieces = (entries: Entry[], replaced: string, pieces: Entry[]): Entry[] =>
  entries.flatMap(({ id, content, separator_after }) =>
    id === replaced
      ? pieces.map((piece) => (piece === pieces.at(-1) ? { ...piece, separator_after } : piece))
      : { id, content, separator_after },
  );
