import { html } from "hono/html";
import type { Content, Html } from "../../../doors/web/layout.js";
import type { PageContext } from "../../../doors/web/page.js";
import { differences, excerpt, openingOf } from "../../../doors/web/wording.js";
import { pacer } from "../../../util/time.js";
import type { Feedback, Graph, GraphBlock } from "../views.js";
import { unlessUnreadable } from "./parts.js";

export interface Preview {
  /** What it would change, as before and after. */
  change: Content;
  /** Why an open proposal can no longer be accepted. */
  obstacle?: string;
}

const BOUNDARY = html`<ins>\n— new block —\n</ins>`;

/** The function takes a proposal and, if it is known, the text that this was made on. Each article is read once. */
export function createPreview(context: PageContext) {
  const graphs = new Map<string, Promise<Graph | undefined>>();
  const graphOf = (slug: string): Promise<Graph | undefined> => {
    const graph = graphs.get(slug) ?? context.read("BLOCK_GRAPH", { slug }).catch(unlessUnreadable);
    graphs.set(slug, graph);
    return graph;
  };
  const pace = pacer();
  let earlier: Promise<unknown> = Promise.resolve();
  return async (proposal: Feedback, original: string | undefined, isHeld?: boolean): Promise<Preview> => {
    // A page asks for all of its previews at once, and each diff takes a few milliseconds.
    const turn = earlier.then(pace);
    earlier = turn.then(() => {});
    await turn;
    const { kind = "", payload = {}, article_slug = "", state } = proposal;
    const isPlaced = ["move", "merge", "reuse"].includes(kind);
    const graph = isPlaced ? await graphOf(article_slug) : undefined;
    const obstacle = state === "open" ? obstacleTo(proposal, graph, isHeld) : undefined;
    const proposed = payload.content ?? payload.selected_text;
    if (original === undefined)
      return { obstacle, change: proposed !== undefined && excerpt(String(proposed)) };
    return {
      obstacle,
      change: isPlaced ? rearranged(proposal, original, graph) : rewritten(proposal, original),
    };
  };
}

/** REVIEW_ACCEPT has the last word. This keeps a page from offering what it would plainly refuse. */
function obstacleTo(proposal: Feedback, graph: Graph | undefined, isHeld = true): string | undefined {
  const { kind, payload = {}, block_id, outdated, article_deleted } = proposal;
  if (article_deleted) return "Its article has been deleted.";
  if (outdated) return "The text has changed since this was suggested.";
  if (!isHeld && kind !== "reuse") return "The block has left the article since this was suggested.";
  if (!graph) return undefined;
  const { blocks } = graph;
  const at = blocks.findIndex((block) => block.block_id === block_id);
  if (kind === "reuse" && at >= 0) return "The article has this block already.";
  if (kind === "merge" && blocks[at + 1]?.content_hash !== payload.next_hash)
    return "The next block has changed since this was suggested.";
  if (payload.after && !blocks.some((block) => block.block_id === payload.after))
    return "The block that it was to follow has left the article.";
  return undefined;
}

function rewritten({ kind, payload = {} }: Feedback, original: string): Html {
  if (kind === "edit") return differences(original, String(payload.content));
  if (kind === "split") {
    const [characters, at] = [[...original], Number(payload.split_at)];
    return excerpt(html`${characters.slice(0, at).join("")}${BOUNDARY}${characters.slice(at).join("")}`);
  }
  if (kind === "delete") return excerpt(html`<del>${original}</del>`);
  const selected = String(payload.selected_text);
  const at = original.indexOf(selected);
  const [before, after] = [original.slice(0, at), original.slice(at + selected.length)];
  return excerpt(html`${before}${before.trim() && BOUNDARY}${selected}${after.trim() && BOUNDARY}${after}`);
}

const placeAfter = (block: GraphBlock | undefined): string =>
  block ? `after “${openingOf(block.content, 80)}”` : "at the start";

function rearranged(proposal: Feedback, original: string, graph: Graph | undefined): Html {
  const { kind, payload = {}, block_id, state, article_deleted } = proposal;
  const blocks = (!article_deleted && graph?.blocks) || [];
  if (kind === "merge") {
    const next = blocks.find(({ content_hash }) => content_hash === payload.next_hash);
    return excerpt(html`${original}<del>\n— next block —\n</del>${next?.content ?? "…"}`);
  }
  const others = blocks.filter((block) => block.block_id !== block_id);
  const { after = others[Number(payload.position ?? payload.to_position) - 1]?.block_id } = payload;
  const neighbour = others.find((block) => block.block_id === after);
  const to = after && !neighbour ? "after a block that is no longer there" : placeAfter(neighbour);
  if (kind === "reuse") return excerpt(html`${to}\n\n<ins>${original}</ins>`);
  const at = blocks.findIndex((block) => block.block_id === block_id);
  const from = state !== "accepted" && at >= 0 && html`<del>${placeAfter(blocks[at - 1])}</del>\n`;
  return excerpt(html`“${openingOf(original, 80)}”\n\n${from}<ins>${to}</ins>`);
}
