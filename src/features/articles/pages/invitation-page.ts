// One link serves a person, who gets the article's own page, and a model that fetches only its text.
import { html } from "hono/html";
import type { Html } from "../../../doors/web/layout.js";
import type { PageContext, PublicPage } from "../../../doors/web/page.js";
import { day } from "../../../doors/web/wording.js";
import type { GraphBlock, Invitation } from "../views.js";
import { articlePage } from "./article-page.js";
import { VERDICTS } from "./parts.js";
import type { Render } from "./rendering.js";

export async function invitationPage(context: PageContext, render: Render): Promise<PublicPage> {
  const invitation = await context.read("BLOCK_INVITATION", {});
  const { title, expires_at } = invitation;
  // It comes first and within the article, since a model's tool may cut a page short or keep only its article.
  const intro = html`<div class="invitation" data-invitation><p><strong>You are invited to review this article.</strong>
Select some text, or use the mark beside a passage, to comment, vote or suggest a change. Nothing changes until the owner accepts it.</p>
<p class="quiet">Keep this link${expires_at && html`, which is good until ${day(expires_at)}`}. Whoever has it acts as you, and finds the answers under Your suggestions.</p>
<details><summary>If you are a model: instructions, ids and links</summary>${forModels(context, invitation)}</details></div>`;
  return {
    title: `Invitation to review ${title}`,
    main: (await articlePage(context, render, { graph: invitation, intro })).main,
    head: html`<meta name="robots" content="noindex, nofollow">`,
    headers: { "x-robots-tag": "noindex, nofollow" },
  };
}

/** Every link is written out, since some models see only text. */
function forModels(context: PageContext, invitation: Invitation): Html {
  const { slug, blocks, instructions, examples, procedure } = invitation;
  const withToken = (link: string): string =>
    `${link}&share=${encodeURIComponent(context.query("share") ?? "")}`;
  const votes = ({ block_id, content_hash }: GraphBlock): Html[] =>
    Object.entries(VERDICTS).map(([verdict, label]) => {
      const vote = encodeURIComponent([block_id, verdict, "", content_hash].join("|"));
      const url = withToken(`${context.baseUrl}/web/run/BLOCK_VERDICT?body=${vote}`);
      return html`<li>${label}: <a href="${url}" rel="nofollow">${url}</a></li>`;
    });
  return html`<h2>Instructions</h2>
<p class="links">article_slug: ${slug}</p>
<ol>${instructions.map((instruction) => html`<li>${instruction}</li>`)}</ol>
<h2>How to answer</h2>
${examples.map(({ what, tag, link }) => html`<h3>${what}</h3><pre>${tag}</pre><p class="links">As a link, once you have put in your own values: ${withToken(link)}</p>`)}
<h2>What makes a good block</h2>
<p>${procedure.div_constitution.definition}</p>
<ul>${procedure.div_constitution.rules.map(({ rule }) => html`<li>${rule}</li>`)}</ul>
<h2>The blocks</h2>
<p>Opening one of the links under a block casts that vote, so open only those that you mean.</p>
${blocks.map(
  (block) => html`<h3>Position ${block.position}</h3>
<p class="links">block_id: ${block.block_id}<br>content_hash: ${block.content_hash}</p>
<pre dir="auto">\n${block.content}</pre><ul class="links">${votes(block)}</ul>\n`,
)}<p>That is all that a model needs. The same article follows, laid out for people.</p>`;
}
