import { html } from "hono/html";
import { actionForm, button, input, textArea } from "../../../doors/web/forms.js";
import type { Html } from "../../../doors/web/layout.js";
import type { Action, PageContext, Screen } from "../../../doors/web/page.js";
import { card, code, copyable } from "../../../doors/web/parts.js";
import { structured } from "../../../doors/web/row-views.js";
import { counted } from "../../../util/wording.js";
import { articleFrame } from "./article-frame.js";

const ABOUT_INVITATIONS =
  "Whoever has the link can read one article, even a private one, and comment, vote and suggest on it for a week.";
const ABOUT_PASTING =
  "The tags that the invitation teaches become comments, verdicts and proposals. Nothing else in the answer is run.";

export async function criticsScreen(context: PageContext): Promise<Screen> {
  const article = structured(await context.read("ARTICLE_GET", { slug: context.param("slug") }));
  const { slug } = article;
  return articleFrame(
    context,
    article,
    "critics",
    criticCards(html`<input type="hidden" name="slug" value="${slug}">`),
  );
}

/** `slugField` says which article they are for. */
export function criticCards(slugField: Html): Html {
  const invite = actionForm({
    id: "invite",
    action: "article-invite",
    fields: [
      html`<p class="quiet">${ABOUT_INVITATIONS}</p>`,
      slugField,
      input("name", "Who it is for (optional)"),
    ],
    buttons: button("Make an invitation", { look: "primary" }),
  });
  const paste = actionForm({
    id: "paste",
    action: "article-paste",
    fields: [
      html`<p class="quiet">${ABOUT_PASTING}</p>`,
      slugField,
      input("actor", "Who wrote it (optional)"),
      textArea("text", "The answer", { required: true }),
    ],
    buttons: button("Record the answer", { look: "primary" }),
  });
  return html`<div class="columns">${card("Invite a critic", invite)}${card("Paste a model’s answer", paste)}</div>`;
}

export const inviteCritic: Action = async (context, fields) => {
  const { url } = await context.call("ARTICLE_INVITE", {
    slug: fields.text("slug"),
    name: fields.optional("name"),
  });
  return {
    reset: true,
    show: html`${copyable("Invitation link", url)}<p class="quiet">It is shown only this once. Revoke it under <a href="${context.link("tokens")}">Tokens</a>.</p>`,
  };
};

export const pasteAnswer: Action = async (context, fields) => {
  const slug = fields.text("slug");
  const { recorded, refused, ignored } = await context.call("REVIEW_PASTE", {
    slug,
    actor: fields.optional("actor"),
    text: fields.text("text"),
  });
  const repeated = recorded.filter((item) => item.repeated).length;
  return {
    // An answer with a refused tag stays, to be mended and sent again.
    reset: refused.length + ignored.length === 0,
    refresh: true,
    show: html`<p>Recorded ${counted(recorded.length - repeated, "item")}${repeated > 0 && `, and had ${repeated} already`}. <a href="${context.link("inbox", { slug })}">Open the inbox</a></p>
${refused.map(({ key, body, message, fix }) => html`<p class="notice">${key} was refused. ${message} ${fix}</p>${code(body)}`)}
${ignored.map(({ key, reason }) => html`<p class="notice">${key} was ignored: ${reason}</p>`)}`,
  };
};
