import { html } from "hono/html";
import type { Content, Html } from "../../../doors/web/layout.js";
import { card } from "../../../doors/web/parts.js";
import { GrammarError } from "../../../kernel/errors.js";

/** How many of a kind the overview shows. The rest are a link away. */
export const SHOWN = 5;

export interface Entry {
  title: Content;
  aside?: Content;
  detail?: Content | null;
}

export const listing = (entries: Entry[]): Html =>
  html`<ul class="listing">${entries.map(
    ({ title, aside, detail }) =>
      html`<li><div>${title}${detail && html`<p class="quiet">${detail}</p>`}</div><span class="quiet">${aside}</span></li>`,
  )}</ul>`;

/** The owner may have disabled a row that one part reads, and the other parts are still worth showing. */
export const orRefusal = (title: string, part: Promise<Content>): Promise<Content> =>
  part.catch((error: unknown) => {
    if (!(error instanceof GrammarError)) throw error;
    return card(title, html`<p class="notice">${error.message} ${error.fix}</p>`);
  });
