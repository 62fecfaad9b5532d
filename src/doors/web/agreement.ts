// An action that reaches further than its page names what it reaches, and is done only with agreement to that list.
import { html } from "hono/html";
import type { Content, Html } from "./layout.js";
import type { Fields } from "./page.js";

export interface Question {
  question: string;
  /** What follows for the items, said above their list. */
  detail?: Content;
  /** Agreement is to the ids, so one holds a hash if the item's content matters. Items may share an id. */
  items: { id: string; label: Content }[];
  /** The button's words, such as "Delete it". */
  agree: string;
  danger?: boolean;
}

/** Ends an action with a question. The browser sends the same fields again with `agreed`, if the answer is yes. */
export class Unagreed extends Error {
  constructor(
    readonly markup: Html,
    readonly agreed: string[],
  ) {
    super("The action waits for agreement.");
  }
}

/** The ids of all that the person has been shown and agreed to, in this one press. */
const agreedIn = (fields: Fields): string[] => fields.all("agreed");

/** Returns if every item has been agreed to, and otherwise asks. Call it before anything is changed. */
export function requireAgreement(fields: Fields, { question, detail, items, agree, danger }: Question): void {
  const agreed = new Set(agreedIn(fields));
  if (items.every(({ id }) => agreed.has(id))) return;
  const hasGrown = items.some(({ id }) => agreed.has(id));
  const markup = html`<h2 id="question">${question}</h2>
${hasGrown && html`<p class="notice">The list has grown since you agreed, so nothing was done yet.</p>`}
${detail && html`<div>${detail}</div>`}
<ul tabindex="0">${items.map(({ id, label }) => html`<li>${label}${hasGrown && !agreed.has(id) && html` <strong>(new)</strong>`}</li>`)}</ul>
<div class="row"><button type="button" value="" autofocus>Cancel</button><button type="button" value="agree" class="${danger ? "danger" : "primary"}">${agree}</button></div>`;
  throw new Unagreed(markup, [...new Set([...agreed, ...items.map(({ id }) => id)])]);
}
