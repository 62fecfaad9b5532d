import { html } from "hono/html";
import { actionForm, button, input, textArea } from "../../../doors/web/forms.js";
import type { Html } from "../../../doors/web/layout.js";
import type { Action, PageContext, Screen } from "../../../doors/web/page.js";
import { card, code, copyable, empty, listing, pager, time } from "../../../doors/web/parts.js";
import { reword } from "../../../doors/web/problems.js";
import { ifOutOfReach } from "../../../doors/web/reach.js";
import { structured } from "../../../doors/web/row-views.js";
import { counted } from "../../../util/wording.js";
import { articleFrame } from "./article-frame.js";

const ABOUT_INVITATIONS =
  "Whoever has the link can read one article, even a private one, and comment, vote and suggest on it for a week.";
const ABOUT_PASTING =
  "The tags that the invitation teaches become comments, votes and suggestions. Nothing else in the answer is run.";

export async function criticsScreen(context: PageContext): Promise<Screen> {
  const article = structured(await context.read("ARTICLE_GET", { slug: context.param("slug") }));
  const { slug } = article;
  return articleFrame(context, article, "critics", [
    criticCards(html`<input type="hidden" name="slug" value="${slug}">`),
    await invitationsOut(context, slug).catch(ifOutOfReach),
  ]);
}

async function invitationsOut(context: PageContext, slug: string): Promise<Html> {
  const { tokens, total, next } = await context.read("TOKEN_LIST", {
    invited_to: slug,
    cursor: context.query("cursor"),
  });
  const revoke = (id: string): Html =>
    actionForm({
      id: `revoke-${id}`,
      action: "invitation-revoke",
      inline: true,
      fixed: { id },
      buttons: button("Revoke", { look: "danger", confirm: "End this link?" }),
    });
  const live = tokens.filter(({ state }) => state === "active");
  const list = listing(
    live.map(({ id, name, expires_at }) => ({
      title: html`<bdi>${name || "No name given"}</bdi>`,
      detail: expires_at && html`Good until ${time(expires_at)}`,
      aside: revoke(id),
    })),
  );
  const none = empty("No invitation is out", "Each is listed here until it expires or is revoked.");
  return card("Invitations", [
    live.length === 0 ? none : list,
    next !== null && pager(context, next, counted(total, "invitation")),
  ]);
}

/** `slugField` says which article they are for. */
export function criticCards(slugField: Html): Html {
  const invite = actionForm({
    id: "invite",
    action: "article-invite",
    fields: [
      html`<p class="quiet">${ABOUT_INVITATIONS}</p>`,
      slugField,
      input("name", "Who it is for (optional)", {
        hint: "One link counts as one voter, so make one for each critic.",
      }),
    ],
    buttons: button("Make an invitation", { look: "primary" }),
  });
  const paste = actionForm({
    id: "paste",
    action: "article-paste",
    fields: [
      html`<p class="quiet">${ABOUT_PASTING}</p>`,
      slugField,
      input("actor", "Who wrote it (optional)", {
        hint: "Shown beside each point. Answers under one name count as one voter.",
      }),
      textArea("text", "The answer", { required: true }),
    ],
    buttons: button("Record the answer", { look: "primary" }),
  });
  return html`<div class="columns">${card("Invite a critic", invite)}${card("Paste a model’s answer", paste)}</div>`;
}

export const inviteCritic: Action = async (context, fields) => {
  const slug = fields.text("slug");
  const { url } = await context.call("ARTICLE_INVITE", { slug, name: fields.optional("name") });
  return {
    reset: true,
    refresh: true,
    repeatable: true,
    show: html`${copyable("Invitation link", url)}<p class="quiet">It is shown only this once. It can be revoked under the article’s <a href="${context.link(["articles", slug, "critics"])}">Critics</a>.</p>`,
  };
};

export const revokeInvitation: Action = async (context, fields) => {
  await context.call("TOKEN_REVOKE", { id: fields.text("id") });
  return { notice: "The link no longer works. What was said with it stays.", refresh: true };
};

const NO_TAGS =
  "This holds none of the invitation’s tags, so nothing was recorded. Ask the model to answer in them.";

export const pasteAnswer: Action = async (context, fields) => {
  const slug = fields.text("slug");
  const { recorded, refused, ignored } = await context
    .call("REVIEW_PASTE", { slug, actor: fields.optional("actor"), text: fields.text("text") })
    .catch(reword({ invalid: { field: "text", message: NO_TAGS }, too_large: { field: "text" } }));
  const repeated = recorded.filter((item) => item.repeated).length;
  const isWhole = refused.length + ignored.length === 0;
  const refusals = refused.map(
    ({ key, body, error, message, fix }) =>
      html`<p class="notice">${key} was refused. ${error === "STALE" ? "Its block has changed since the model read it." : `${message} ${fix}`}</p>${code(body)}`,
  );
  return {
    // An answer with a refused tag stays, to be mended and sent again.
    reset: isWhole,
    problem: isWhole
      ? undefined
      : {
          field: "text",
          message: "Not all of this was recorded. Mend it and send it again: nothing is recorded twice.",
        },
    refresh: true,
    show: html`<p>Recorded ${counted(recorded.length - repeated, "item")}${repeated > 0 && `, and had ${repeated} already`}. <a href="${context.link("inbox", { slug })}">Open the inbox</a></p>
${refusals}${ignored.map(({ key, reason }) => html`<p class="notice">${key} was ignored: ${reason}</p>`)}`,
  };
};
