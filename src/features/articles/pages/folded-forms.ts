import { html } from "hono/html";
import { button, form } from "../../../doors/web/forms.js";
import type { Content, Html } from "../../../doors/web/layout.js";
import type { RowKey } from "../../../kernel/capability.js";
import type { JsonObject } from "../../../kernel/json.js";

/** A form that is hidden until its opener is pressed. It is sent as one call: `args`, and its fields by their names. */
export interface FoldedForm {
  /** With `action`, it makes the form's id. */
  scope: string;
  action: string;
  opener: string;
  key: RowKey;
  args: JsonObject;
  fields: Content;
  submit: string;
}

const idOf = ({ scope, action }: FoldedForm): string => `${action}-${scope}`;

export const openers = (forms: FoldedForm[]): Html[] =>
  forms.map(
    (form) =>
      html`<button type="button" aria-expanded="false" aria-controls="${idOf(form)}">${form.opener}</button>`,
  );

/** Rows of controls, above the forms that their openers unfold. */
export const foldedForms = (forms: FoldedForm[], rows: Content[] = [openers(forms)]): Html =>
  html`<div class="needs-script">${rows.map((row) => html`<div class="row">${row}</div>`)}${forms.map(hiddenForm)}</div>`;

function hiddenForm(folded: FoldedForm): Html {
  const { action, key, args, fields, submit } = folded;
  const attributes = html` data-action="${action}" data-call="${JSON.stringify({ key, args })}" hidden`;
  return form({ id: idOf(folded), attributes, fields, buttons: button(submit, { look: "primary" }) });
}
