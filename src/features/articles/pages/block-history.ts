import { html } from "hono/html";
import { actionForm, button } from "../../../doors/web/forms.js";
import type { Content, Html } from "../../../doors/web/layout.js";
import type { Action, PageContext } from "../../../doors/web/page.js";
import { namesOf } from "../../../doors/web/row-views.js";
import { day, differences, excerpt, nextPageLink } from "../../../doors/web/wording.js";
import { counted } from "../../../util/wording.js";
import type { BlockView, History, Version } from "../views.js";
import { inPlainWords } from "./block-refusals.js";
import { withConsent } from "./consent.js";
import { blockPath } from "./parts.js";

export const VERSIONS_SHOWN = 10;
const ORIGINS_SHOWN = 20;

export function changeNotice({ versions }: History, since: string, content: string): Html {
  const seen = versions.find(({ content_hash }) => content_hash === since);
  return html`<div class="notice"><p>This block has changed since you read it.</p>${
    seen ? differences(seen.content, content) : excerpt(content)
  }</div>`;
}

/** A page of a block's versions, and those of the blocks that were merged into it. */
export async function historyFold(
  context: PageContext,
  slug: string,
  { block_id, content_hash, merged_from }: BlockView,
  history: History,
  mayRestore: boolean,
): Promise<Html> {
  const origins = await Promise.all(
    merged_from
      .slice(0, ORIGINS_SHOWN)
      .map((id) => context.read("BLOCK_HISTORY", { block_id: id, limit: VERSIONS_SHOWN })),
  );
  const nameOf = await namesOf(
    context,
    [history, ...origins].flatMap(({ versions }) => versions.map(({ actor }) => actor)),
  );
  const restoreForm = (earlier: Version): Content =>
    mayRestore &&
    earlier.content_hash !== content_hash &&
    actionForm({
      id: `restore-${earlier.version}-${block_id}`,
      action: "block-restore",
      inline: true,
      fixed: { slug, block_id, expected_hash: content_hash, version: String(earlier.version) },
      buttons: button(`Restore version ${earlier.version}`),
    });
  const list = ({ versions }: History, controls?: typeof restoreForm): Html =>
    html`<ul class="entries">${versions.map((each, index) => {
      const { version, action, actor, at, content } = each;
      const earlier = versions[index + 1];
      return html`<li><p class="quiet"><strong>Version ${version}</strong> · ${action === "put" ? "written" : action} by <bdi>${nameOf(actor)}</bdi> · ${day(at)}</p>${
        earlier ? differences(earlier.content, content) : excerpt(content)
      }${controls?.(each)}</li>`;
    })}</ul>`;
  return html`<details${context.query("history") !== undefined && html` open`}><summary>History: ${counted(history.total, "version")}</summary>${list(history, restoreForm)}
${nextPageLink(`${blockPath(context, slug, block_id)}?history=`, history.next, "Earlier versions")}${origins.map(
  (origin) =>
    html`<p class="quiet">Merged from <a href="${context.root}/api/blocks/block/${origin.block_id}/history">a block with ${counted(origin.total, "version")}</a>:</p>${list(origin)}`,
)}</details>`;
}

export const restoreVersion: Action = async (context, fields) => {
  const [slug, block_id] = [fields.text("slug"), fields.text("block_id")];
  const version = Number(fields.text("version"));
  const { articles } = await context.read("BLOCK_GET", { block_id }).catch(inPlainWords());
  const reaching = {
    slug,
    holders: articles,
    question: "Restore it in other articles too?",
    detail: `The block is shared, so these go back to version ${version} as well.`,
    agree: "Restore in all",
  };
  const args = { slug, block_id, expected_hash: fields.text("expected_hash"), version };
  await withConsent(fields, reaching, (consent) =>
    context.call("BLOCK_RESTORE", { ...args, ...consent }),
  ).catch(inPlainWords());
  return { notice: `Version ${version} is restored.` };
};
