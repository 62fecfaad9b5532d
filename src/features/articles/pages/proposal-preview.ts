import { html } from "hono/html";
import type { Content, Html } from "../../../doors/web/layout.js";
import type { PageContext } from "../../../doors/web/page.js";
import { differences, excerpt, openingOf } from "../../../doors/web/wording.js";
import { GrammarError } from "../../../kernel/errors.js";
import { pacer } from "../../../util/time.js";
import type { Feedback, Graph, GraphBlock, Inbox } from "../views.js";

type Subject = Inbox["blocks"][number];
export type Preview = (proposal: Feedback, block: Subject) => Promise<Content>;

const BOUNDARY = html`<ins>\n— new block —\n</ins>`;

const placeAfter = (block: GraphBlock | undefined): string =>
  block ? `after “${openingOf(block.content, 80)}”` : "at the start";

/** What a proposal would change, as before and after. Each article is read once. */
export function createPreview(context: PageContext): Preview {
  const graphs = new Map<string, Promise<Graph | undefined>>();
  const graphOf = (slug: string): Promise<Graph | undefined> => {
    const graph = graphs.get(slug) ?? context.read("BLOCK_GRAPH", { slug }).catch(unlessDeleted);
    graphs.set(slug, graph);
    return graph;
  };
  const pace = pacer();
  let earlier: Promise<unknown> = Promise.resolve();
  return async (proposal, block) => {
    // A page asks for all of its previews at once, and each diff takes a few milliseconds.
    const turn = earlier.then(pace);
    earlier = turn.then(() => {});
    await turn;
    const { kind, payload = {}, article_slug, outdated, state } = proposal;
    if (outdated || state === "accepted") return asSubmitted(payload);
    const { content } = block;
    if (kind === "edit") return differences(content, String(payload.content));
    if (kind === "split") {
      const [characters, at] = [[...content], Number(payload.split_at)];
      return excerpt(html`${characters.slice(0, at).join("")}${BOUNDARY}${characters.slice(at).join("")}`);
    }
    if (kind === "isolate") {
      const selected = String(payload.selected_text);
      const at = content.indexOf(selected);
      const [before, after] = [content.slice(0, at), content.slice(at + selected.length)];
      return excerpt(
        html`${before}${before.trim() && BOUNDARY}${selected}${after.trim() && BOUNDARY}${after}`,
      );
    }
    const graph = await graphOf(article_slug ?? "");
    if (graph) return rearrangement(proposal, block, graph);
    return [html`<p class="quiet">Its article has been deleted.</p>`, asSubmitted(payload)];
  };
}

function unlessDeleted(error: unknown): undefined {
  if (error instanceof GrammarError && error.code === "not_found") return undefined;
  throw error;
}

const asSubmitted = (payload: NonNullable<Feedback["payload"]>): Content =>
  Object.entries(payload)
    .filter(([name]) => name !== "after_hash")
    .map(([name, value]) => excerpt(name === "content" ? `${value}` : `${name}: ${value}`));

function rearrangement({ kind, payload = {} }: Feedback, { block_id, content }: Subject, graph: Graph): Html {
  const { blocks, title } = graph;
  const at = blocks.findIndex((block) => block.block_id === block_id);
  const where = html`<p class="quiet">In <bdi>${title}</bdi>:</p>`;
  const others = blocks.filter((block) => block.block_id !== block_id);
  const { after = others[Number(payload.position ?? payload.to_position) - 1]?.block_id } = payload;
  const neighbour = others.find((block) => block.block_id === after);
  const to = after && !neighbour ? "after a block that is no longer there" : placeAfter(neighbour);
  if (kind === "reuse") return html`${where}${excerpt(html`${to}\n\n<ins>${content}</ins>`)}`;
  if (kind === "merge")
    return html`${where}${excerpt(html`${content}<del>\n— next block —\n</del>${blocks[at + 1]?.content}`)}`;
  if (kind === "move") {
    const from = placeAfter(blocks[at - 1]);
    return html`${where}${excerpt(html`<del>${from}</del>\n<ins>${to}</ins>`)}`;
  }
  return html`${where}${excerpt(html`<del>${content}</del>`)}`;
}
