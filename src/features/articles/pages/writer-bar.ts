// The bar that stays above an article for those who look after it: its state, its feedback, and Undo.

import { html } from "hono/html";
import { actionForm, button } from "../../../doors/web/forms.js";
import type { Content } from "../../../doors/web/layout.js";
import type { Action, PageContext } from "../../../doors/web/page.js";
import { openingOf } from "../../../doors/web/wording.js";
import { counted } from "../../../util/wording.js";
import type { ArticleChange, ArticleChanges, Graph } from "../views.js";
import { withConsent } from "./consent.js";
import { accessBadge } from "./parts.js";

/** As many as the row gives. */
export const CHANGES_READ = 20;

const CHANGE_VERBS: Record<string, string> = {
  edit: "Edited",
  restore: "Restored",
  split: "Split",
  isolate: "Cut",
  merge: "Joined",
  move: "Moved",
  reuse: "Reused",
  insert: "Added",
  copy: "Stopped sharing",
  delete: "Deleted",
  put: "Replaced",
  undo: "Undid a change to",
  redo: "Redid a change to",
};

export async function writerBar(context: PageContext, graph: Graph): Promise<Content> {
  const { slug } = graph;
  if (context.kind === "anonymous" || !context.coversArticle(slug)) return false;
  const { inSession, mayCall, read, link } = context;
  const mayUndo = (await mayCall("BLOCK_UNDO")) && (await mayCall("BLOCK_CHANGES"));
  const mayManage = inSession && (await mayCall("ARTICLE_UPDATE"));
  const mayReview = inSession && (await mayCall("REVIEW_INBOX"));
  if (!mayUndo && !mayManage && !mayReview) return false;
  const waiting = mayReview ? (await read("REVIEW_INBOX", { slug, limit: 1 })).total : 0;
  const undoing =
    mayUndo && undoForms(context, slug, await read("BLOCK_CHANGES", { slug, limit: CHANGES_READ }));
  return html`<div class="writer-bar" id="writer-bar" role="group" aria-label="This article">${accessBadge(graph)}
${mayManage && html`<a href="${link(["articles", slug])}">Manage</a>`}
${waiting > 0 && html`<a href="${link("inbox", { slug })}" title="Open feedback on ${counted(waiting, "block")}">Feedback (${waiting})</a>`}
${undoing}</div>`;
}

function undoForms({ actor }: PageContext, slug: string, { changes, last_own }: ArticleChanges): Content {
  // Both stay in their places, so that a second press does not meet the other.
  const form = (label: string, target: ArticleChange | undefined): Content =>
    target
      ? actionForm({
          id: label.toLowerCase(),
          action: "block-undo",
          inline: true,
          fixed: { slug, change: String(target.change) },
          buttons: button(label),
        })
      : html`<button type="button" disabled>${label}</button>`;
  // As in any editor, a new change ends what can be redone.
  const latest = changes.find((each) => each.actor === actor && each.action !== "redo" && !each.undone);
  const toRedo = latest?.action === "undo" && latest.can_undo ? latest : undefined;
  const toUndo = last_own?.can_undo ? last_own : undefined;
  return (
    (toUndo ?? toRedo) && [
      html`<span class="last-change">${toUndo && describeChange(toUndo)}</span>`,
      form("Undo", toUndo),
      form("Redo", toRedo),
    ]
  );
}

export const describeChange = ({ action, excerpt }: ArticleChange): Content =>
  html`${CHANGE_VERBS[action]} ${excerpt ? html`“<bdi>${openingOf(excerpt, 40)}</bdi>”` : "the whole text"}`;

export const undoChange: Action = async (context, fields) => {
  const [slug, change] = [fields.text("slug"), Number(fields.text("change"))];
  const { changes, last_own } = await context.read("BLOCK_CHANGES", { slug, limit: CHANGES_READ });
  const known = [...changes, last_own].find((each) => each?.change === change);
  const [verb, done] = known?.action === "undo" ? ["Redo", "Redone"] : ["Undo", "Undone"];
  const reaching = {
    slug,
    holders: known?.articles ?? [],
    question: `${verb} it in other articles too?`,
    detail: "The change reached these as well.",
    agree: `${verb} in all`,
  };
  await withConsent(fields, reaching, (consent) => context.call("BLOCK_UNDO", { slug, change, ...consent }));
  return {
    notice: known?.excerpt ? `${done}: “${openingOf(known.excerpt, 40)}”` : `${done}.`,
    refresh: true,
  };
};
