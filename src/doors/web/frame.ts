// What surrounds a page: the console's menu and heading, or a public page's masthead and footer.
import { html } from "hono/html";
import { button, form, input } from "./forms.js";
import { type Content, serveDocument } from "./layout.js";
import type { PageContext, Pages, PublicPage, Screen } from "./page.js";
import { card, copyable } from "./parts.js";
import { withinReach } from "./reach.js";
import { capitalised } from "./wording.js";

/** Where a page stands among all the features' pages. */
export interface Placement {
  features: Pages[];
  section: string;
}

/** The menu's entries, in order. */
export const sectionsOf = (features: Pages[]): string[] =>
  features
    .flatMap(({ section, menuOrder }) => (menuOrder === undefined ? [] : { section, menuOrder }))
    .sort((first, second) => first.menuOrder - second.menuOrder)
    .map(({ section }) => section);

function menu(context: PageContext, { features, section: current }: Placement): Content {
  const links = sectionsOf(features).map(
    (section, index) =>
      html`<a href="${context.link(index === 0 ? "" : section)}"${section === current && html` aria-current="page"`}>${capitalised(section)}</a>`,
  );
  const name =
    context.kind === "token"
      ? html`<a href="${context.link(["tokens", "self"])}">${context.name}</a>`
      : context.name;
  // A phone has the menu behind its button, and a wider window shows it always.
  return html`<button type="button" class="opener" popovertarget="menu">Menu</button><div id="menu" popover><nav aria-label="Console">${links}</nav><div class="who"><span class="quiet">Signed in as <bdi>${name}</bdi></span><button type="button" class="plain" data-sign-out>Sign out</button></div></div>`;
}

const viewerOf = ({ inSession, actor }: PageContext): string | undefined => (inSession ? actor : undefined);

/** Without a placement there is no menu, as for someone who has not signed in. */
export async function serveScreen(
  context: PageContext,
  screen: Screen & { billedReads?: number },
  placement?: Placement,
): Promise<Response> {
  const { root } = context;
  const { title, heading = title, lead, tools, trail = [], main, status, costly, billedReads } = screen;
  const body = html`<a class="skip" href="#main">Skip to the page</a>
<header class="side"><a class="brand" href="${root}/">grammar</a>${placement && menu(context, placement)}</header>
<main id="main" tabindex="-1"${costly && html` data-costly`}${billedReads ? html` data-reads="${billedReads}"` : ""}>
${trail.length > 0 && html`<nav class="trail" aria-label="Breadcrumb">${trail.map(([label, address]) => html`<a href="${address}">${label}</a>`)}</nav>`}
<div class="top" id="top"><div><h1>${heading}</h1>${lead && html`<p class="lead">${lead}</p>`}</div>${tools && html`<div class="row">${tools}</div>`}</div>
<noscript><p class="notice">The console needs script, which holds half of your session.</p></noscript>
${main}
</main>`;
  return serveDocument({
    root,
    look: "console",
    section: placement?.section,
    viewer: viewerOf(context),
    title: `${title} · grammar`,
    body: await withinReach(context, placement?.features ?? [], body),
    status,
  });
}

export async function servePublicPage(
  context: PageContext,
  page: PublicPage,
  { features, section }: Placement,
): Promise<Response> {
  const { root, inSession, name } = context;
  const { title, head, main, footer, status, headers } = page;
  const links = await Promise.all(features.map(({ masthead }) => masthead?.(context)));
  const masthead = html`<nav class="masthead" aria-label="Site"><a href="${root}/">The build grammar</a>${links}${
    inSession && html`<a href="${context.link("")}">Console</a>`
  }</nav>`;
  const body = html`${await withinReach(context, features, masthead)}
<main tabindex="-1">${main}</main>
<footer class="colophon">${footer}${features.map((feature) => feature.footer?.(context))}${
    inSession &&
    html`<div class="row"><span>You are signed in as <bdi>${name}</bdi>.</span> <button type="button" data-sign-out>Sign out</button></div>`
  }</footer>`;
  return serveDocument({
    root,
    look: "reader",
    section,
    viewer: viewerOf(context),
    title,
    head,
    body,
    status,
    headers,
  });
}

const KEY_FORM = form({
  id: "sign-in",
  attributes: html` class="stack" data-sign-in`,
  fields: input("key", "Owner key or token", {
    type: "password",
    required: true,
    hint: html`<code>grammar key</code> prints the owner’s. The browser keeps a session, and never what you paste.`,
  }),
  buttons: button("Sign in", { look: "primary" }),
});

export const SIGN_IN: Screen = {
  title: "Sign in",
  lead: "If you were sent a sign-in link, open it. If it has been used, ask for another. You then go on to the page that you asked for.",
  main: html`<div class="narrow">${card("The owner, from a terminal", copyable("This opens a signed-in page", "grammar open"))}
${card("Or with a key", KEY_FORM)}</div>`,
};
