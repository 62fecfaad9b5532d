import { html } from "hono/html";
import { type Html, serveDocument } from "../../../doors/web/layout.js";
import type { PageContext } from "../../../doors/web/page.js";
import type { GraphBlock } from "../views.js";
import { VERDICTS } from "./parts.js";

/** For a model that can only open links: no script, and every link written out, since some see only text. */
export async function serveInvitation(context: PageContext): Promise<Response> {
  const { slug, title, blocks, instructions, examples, expires_at, procedure } = await context.read(
    "BLOCK_INVITATION",
    {},
  );
  const withToken = (link: string): string =>
    `${link}&share=${encodeURIComponent(context.query("share") ?? "")}`;
  const votes = ({ block_id, content_hash }: GraphBlock): Html[] =>
    Object.entries(VERDICTS).map(([verdict, label]) => {
      const vote = encodeURIComponent([block_id, verdict, "", "", content_hash].join("|"));
      const url = withToken(`${context.baseUrl}/web/run/BLOCK_VERDICT?body=${vote}`);
      return html`<li>${label}: <a href="${url}" rel="nofollow">${url}</a></li>`;
    });
  const body = html`<main class="invitation">
<h1>Invitation to review <bdi>${title}</bdi></h1>
<p class="quiet">article_slug: ${slug}${expires_at && ` · good until ${expires_at}`}</p>
<h2>Instructions</h2>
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
)}
</main>`;
  return serveDocument({
    root: context.root,
    look: "reader",
    title: `Invitation to review ${title}`,
    head: html`<meta name="robots" content="noindex, nofollow">`,
    body,
    withoutScript: true,
    headers: { "x-robots-tag": "noindex, nofollow" },
  });
}
