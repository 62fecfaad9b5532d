// What the forms that change a block are sent to.

import { html } from "hono/html";
import { restoreLineEnds } from "../../../doors/web/line-ends.js";
import {
  type Action,
  type Effect,
  type Fields,
  needing,
  type PageContext,
  type Pages,
} from "../../../doors/web/page.js";
import { refusal } from "../../../doors/web/problems.js";
import type { RowKey } from "../../../kernel/capability.js";
import type { JsonObject } from "../../../kernel/json.js";
import { counted } from "../../../util/wording.js";
import type { ProposalKind } from "../rows/actions.js";
import type { BlockView, Reached } from "../views.js";
import { criticOf, sendSuggestion } from "./block-feedback.js";
import { changeNotice } from "./block-history.js";
import { inPlainWords } from "./block-refusals.js";
import { type Reach, withConsent } from "./consent.js";
import type { Render } from "./rendering.js";

const ENDS_SHARING = "These keep the old text, and later edits no longer pass between them and this article.";
const CUTS = "The block is shared, so it is cut in these too. Their text stays as it is.";

/** `reach` is asked before a change that touches the block's other articles. */
const CHANGES = {
  edit: {
    done: "Saved",
    reach: {
      question: "Save it in other articles too?",
      detail:
        "The block is shared. Anyone can read the new text, and see its images, in an article that is public.",
      agree: "Save in all",
    },
  },
  split: {
    done: "Split",
    reach: { question: "Split it in other articles too?", detail: CUTS, agree: "Split in all" },
  },
  isolate: {
    done: "Made a block",
    reach: { question: "Cut it in other articles too?", detail: CUTS, agree: "Cut in all" },
  },
  merge: {
    done: "Joined",
    reach: {
      question: "Stop sharing with other articles?",
      detail: ENDS_SHARING,
      agree: "Join and stop sharing",
    },
  },
  copy: {
    done: "Copied",
    reach: { question: "Stop sharing with other articles?", detail: ENDS_SHARING, agree: "Stop sharing" },
  },
  insert: { done: "Added" },
  reuse: { done: "Added" },
  move: { done: "Moved" },
  delete: { done: "Deleted" },
} satisfies Record<string, Wording>;

type Wording = { done: string; reach?: Reach };
export type ChangeKind = keyof typeof CHANGES;

export const CHANGE_KINDS = Object.keys(CHANGES) as ChangeKind[];

export const rowOf = (kind: ChangeKind) =>
  `BLOCK_${kind.toUpperCase() as Uppercase<ChangeKind>}` as const satisfies RowKey;

export function blockActions(render: Render): Pages["actions"] {
  const direct = CHANGE_KINDS.map((kind) => [
    `block-${kind}`,
    needing(
      [rowOf(kind)],
      withPreview(render, (context, fields) => change(context, fields, kind)),
    ),
  ]);
  return {
    ...Object.fromEntries(direct),
    "block-suggest": needing(["BLOCK_SUGGEST"], (context, fields) =>
      wantsPreview(fields) ? previewSuggestion(render, context, fields) : suggest(context, fields),
    ),
  };
}

/** The form's Preview button shows its Markdown as it would read in the article, in place of acting. */
export const withPreview =
  (render: Render, act: Action): Action =>
  (context, fields) =>
    wantsPreview(fields) ? preview(render, context, fields) : act(context, fields);

const wantsPreview = (fields: Fields): boolean => fields.text("choice") === "preview";

async function preview(render: Render, context: PageContext, fields: Fields): Promise<Effect> {
  const graph = await context.read("BLOCK_GRAPH", { slug: fields.text("slug") });
  const prose = await render.preview(context, graph, fields.text("content"));
  return {
    show: html`<div class="previewed"><p class="quiet">Preview<span>, before your latest typing</span></p>${prose}</div>`,
  };
}

/** Anyone may ask for this, and nothing of it is kept, so it is held to the limits of the suggestion itself. */
async function previewSuggestion(render: Render, context: PageContext, fields: Fields): Promise<Effect> {
  const critic = await criticOf(context, "BLOCK_SUGGEST", fields.text("slug"));
  await critic.admit("BLOCK_SUGGEST");
  return preview(render, critic, fields);
}

async function change(context: PageContext, fields: Fields, kind: ChangeKind): Promise<Effect> {
  const slug = fields.text("slug");
  const block = await blockOf(context, fields);
  if (block && block.content_hash !== fields.text("expected_hash")) return outdated(context, fields, block);
  const { done, reach }: Wording = CHANGES[kind];
  const args: JsonObject = {
    slug,
    ...targetOf(fields, kind),
    ...(await payloadOf(context, fields, kind, block?.content)),
    ...((kind === "edit" || kind === "insert") && { divide: true }),
  };
  const isUnchanged = kind === "edit" && args.content === block?.content;
  const holders = reach && block && !isUnchanged ? await holdersOf(context, fields, block) : [];
  const { articles } = await withConsent(fields, reach && { ...reach, slug, holders }, (consent) => {
    // The question has said that the images go with the text.
    const images = kind === "edit" && consent.expected_articles?.length !== 1 && { publish: true };
    // Each kind's arguments were put together above, and its row checks them.
    return context.call(rowOf(kind), { ...args, ...consent, ...images } as never);
  }).catch(inPlainWords(kind));
  if (articles.length === 0) return { notice: "Nothing needed changing." };
  const notice = articles.length > 1 ? `${done} in ${counted(articles.length, "article")}.` : `${done}.`;
  // A panel refreshes the page by itself.
  return { notice, reset: kind === "insert" || kind === "reuse", refresh: fields.text("place") === "end" };
}

async function suggest(context: PageContext, fields: Fields): Promise<Effect> {
  // The row refuses any other kind.
  const kind = fields.text("kind") as ProposalKind;
  const block = await blockOf(context, fields);
  if (block && block.content_hash !== fields.text("expected_hash")) return outdated(context, fields, block);
  return sendSuggestion(context, {
    article_slug: fields.text("slug"),
    block_id: "",
    expected_hash: "",
    ...targetOf(fields, kind),
    kind,
    payload: await payloadOf(context, fields, kind, block?.content),
    note: fields.optional("note"),
    actor: fields.optional("actor"),
  }).catch(inPlainWords(kind));
}

/** The block on whose panel the form stands, unless the form only adds one. */
const blockOf = async ({ read }: PageContext, fields: Fields): Promise<BlockView | undefined> =>
  fields.has("block_id")
    ? read("BLOCK_GET", { block_id: fields.text("block_id") }).catch(inPlainWords())
    : undefined;

async function outdated(context: PageContext, fields: Fields, block: BlockView): Promise<Effect> {
  const history = await context.read("BLOCK_HISTORY", { block_id: block.block_id });
  const message =
    "Nothing was changed, because someone else changed the text first. What you typed is kept: compare, then send it again.";
  return {
    problem: { message },
    show: changeNotice(history, fields.text("expected_hash"), block.content),
    refresh: true,
  };
}

/** The articles that hold the block, or the next one that it is to be joined with. */
async function holdersOf({ read }: PageContext, fields: Fields, { articles }: BlockView): Promise<Reached[]> {
  // It has left this article, and the row will say how.
  if (!articles.some(({ slug }) => slug === fields.text("slug"))) return [];
  if (!fields.has("next_id")) return articles;
  const next = await read("BLOCK_GET", { block_id: fields.text("next_id") }).catch(inPlainWords());
  return [...articles, ...next.articles];
}

function targetOf(fields: Fields, kind: ChangeKind): { block_id?: string; expected_hash?: string } {
  if (kind === "insert") return {};
  if (kind !== "reuse")
    return { block_id: fields.text("block_id"), expected_hash: fields.text("expected_hash") };
  const [block_id, expected_hash] = fields.text("chosen").split(" ");
  if (!block_id) throw refusal("Search for a block, and choose one of the matches.", "words");
  return { block_id, expected_hash };
}

/** The arguments that say what the change is. `source` is the block's exact text. */
async function payloadOf(
  context: PageContext,
  fields: Fields,
  kind: ChangeKind,
  source = "",
): Promise<JsonObject> {
  const [start, end] = ["start", "end"].map((name) => sourceOffset(source, Number(fields.text(name))));
  switch (kind) {
    case "edit":
      return { content: restoreLineEnds(source, fields.text("content")) };
    case "split":
      return { split_at: [...source.slice(0, start)].length };
    case "isolate":
      if (source.slice(start, end).trim() === "") throw refusal("Select some of the text first.", "source");
      return { selected_text: source.slice(start, end) };
    case "merge":
      return { next_hash: fields.text("next_hash") };
    case "insert":
      return { content: fields.text("content"), ...(await placeOf(context, fields)) };
    case "move":
    case "reuse":
      return placeOf(context, fields);
    default:
      return {};
  }
}

async function placeOf({ read }: PageContext, fields: Fields): Promise<JsonObject> {
  const [after = "", after_hash = ""] = fields.text("place").split(" ");
  if (after === "start") return { after: "" };
  if (after !== "end") return { after, after_hash };
  const { blocks } = await read("BLOCK_GRAPH", { slug: fields.text("slug") });
  return { after: blocks.at(-1)?.block_id ?? "" };
}

/** A text area turns every line end into LF. */
function sourceOffset(source: string, shownOffset: number): number {
  let offset = 0;
  for (let shown = 0; shown < shownOffset && offset < source.length; shown++)
    offset += source.startsWith("\r\n", offset) ? 2 : 1;
  return offset;
}
