import { html } from "hono/html";
import type { Content } from "../../../doors/web/layout.js";
import { card } from "../../../doors/web/parts.js";
import { GrammarError } from "../../../kernel/errors.js";

/** How many of a kind the overview shows. The rest are a link away. */
export const SHOWN = 5;

/** The owner may have disabled a row that one part reads, and the other parts are still worth showing. */
export const orRefusal = (title: string, part: Promise<Content>): Promise<Content> =>
  part.catch((error: unknown) => {
    if (!(error instanceof GrammarError)) throw error;
    return card(title, html`<p class="notice">${error.message} ${error.fix}</p>`);
  });
