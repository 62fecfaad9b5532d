// An article's latest changes and its deleted blocks, each with the button that takes it back.

import { html } from "hono/html";
import { actionForm, button } from "../../../doors/web/forms.js";
import type { Content } from "../../../doors/web/layout.js";
import type { Action, PageContext, Screen } from "../../../doors/web/page.js";
import { badge, card, empty, listing, pager, time } from "../../../doors/web/parts.js";
import { reword } from "../../../doors/web/problems.js";
import { type NameOf, namesOf, structured } from "../../../doors/web/row-views.js";
import { excerpt } from "../../../doors/web/wording.js";
import { counted } from "../../../util/wording.js";
import type { ArticleChange, DeletedBlocks } from "../views.js";
import { articleFrame } from "./article-frame.js";
import { withConsent } from "./consent.js";
import { CHANGES_READ, describeChange } from "./writer-bar.js";

const PAGE = 20;

export async function historyScreen(context: PageContext): Promise<Screen> {
  const slug = context.param("slug");
  const article = structured(await context.read("ARTICLE_GET", { slug }));
  const { changes } = await context.read("BLOCK_CHANGES", { slug, limit: CHANGES_READ });
  const deleted = await context.read("BLOCK_DELETED", { slug, limit: PAGE, cursor: context.query("cursor") });
  const nameOf = await namesOf(
    context,
    changes.map(({ actor }) => actor),
  );
  const mayUndo = await context.mayCall("BLOCK_UNDO");
  const mayRestore = await context.mayCall("BLOCK_REUSE");
  const latest = card(
    "Latest changes",
    changes.length === 0
      ? empty("No changes yet", "A block’s earlier versions are in its panel, on the article’s page.")
      : listing(changes.map((change) => changeEntry(slug, change, nameOf, mayUndo))),
  );
  const gone = card(
    "Deleted blocks",
    deleted.total === 0
      ? empty("No block has been deleted")
      : [
          html`<div class="deleted-blocks">${deleted.blocks.map((block) => deletedEntry(slug, block, mayRestore))}</div>`,
          pager(context, deleted.next, counted(deleted.total, "block")),
        ],
  );
  return articleFrame(context, article, "history", html`<div class="columns">${latest}${gone}</div>`);
}

function changeEntry(slug: string, change: ArticleChange, nameOf: NameOf, mayUndo: boolean) {
  const others = change.articles.filter((article) => article.slug !== slug).map(({ title }) => title);
  const undo = actionForm({
    id: `undo-${change.change}`,
    action: "block-undo",
    inline: true,
    fixed: { slug, change: String(change.change) },
    buttons: button(change.action === "undo" ? "Redo" : "Undo"),
  });
  return {
    title: describeChange(change),
    detail: html`<bdi>${nameOf(change.actor)}</bdi> · ${time(change.at)}${others.length > 0 && html` · also in <bdi>${others.join(", ")}</bdi>`}`,
    aside: change.undone ? badge("undone") : mayUndo && change.can_undo && undo,
  };
}

function deletedEntry(slug: string, block: DeletedBlocks["blocks"][number], mayRestore: boolean): Content {
  const { block_id, content, content_hash, after } = block;
  if (!mayRestore) return excerpt(content);
  return actionForm({
    id: `restore-${block_id}`,
    action: "block-put-back",
    fixed: { slug, block_id, expected_hash: content_hash, after },
    fields: excerpt(content),
    buttons: button("Put it back"),
  });
}

export const putBlockBack: Action = async (context, fields) => {
  const [slug, block_id, expected_hash, after] = [
    fields.text("slug"),
    fields.text("block_id"),
    fields.text("expected_hash"),
    fields.text("after"),
  ];
  await withConsent(fields, undefined, (consent) =>
    context.call("BLOCK_REUSE", { slug, block_id, expected_hash, after, ...consent }),
  ).catch(reword({ after: { message: "The block before it has changed. Nothing was done: press again." } }));
  return { notice: "It is back in the article.", refresh: true };
};
