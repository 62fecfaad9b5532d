import { html } from "hono/html";
import type { Content, Html, Viewer } from "../../../doors/web/layout.js";
import type { JsonObject } from "../../../kernel/json.js";

/** A form that the browser script sends as one call: these arguments, and its fields by their names. */
export interface CallForm {
  /** With `action`, it makes the form's id. */
  scope: string;
  action: string;
  key: string;
  args: JsonObject;
  fields?: Content;
  submit: string;
}

export interface FoldedForm extends CallForm {
  opener: string;
}

const idOf = ({ scope, action }: CallForm): string => `${action}-${scope}`;

function formOf(form: CallForm, attributes: Content, buttonClass: string): Html {
  const { action, key, args, fields, submit } = form;
  return html`<form id="${idOf(form)}" data-action="${action}" data-call="${JSON.stringify({ key, args })}"${attributes}>
${fields}<div class="problem" role="alert"></div><button class="${buttonClass}">${submit}</button></form>`;
}

export const callForm = (form: CallForm, look: "primary" | "ordinary" = "ordinary"): Html =>
  formOf(form, false, look);

export const openers = (forms: FoldedForm[]): Html[] =>
  forms.map(
    (form) =>
      html`<button type="button" aria-expanded="false" aria-controls="${idOf(form)}">${form.opener}</button>`,
  );

/** Rows of controls, above the forms that their openers unfold. */
export const foldedForms = (forms: FoldedForm[], rows: Content[] = [openers(forms)]): Html =>
  html`<div class="needs-script">${rows.map((row) => html`<div class="row">${row}</div>`)}${forms.map(
    (form) => formOf(form, html` data-folded hidden`, "primary"),
  )}</div>`;

export const textArea = (name: string, label: string, need: "required" | "optional"): Html =>
  html`<label>${label}<textarea name="${name}" dir="auto"${need === "required" && html` required`}></textarea></label>`;

export const textLine = (name: string, label: string): Html =>
  html`<label>${label}<input name="${name}" dir="auto" autocomplete="off"></label>`;

/** Markdown to change, or with `pick`, to point into. HTML drops the line end that follows the opening tag. */
export const sourceArea = (name: string, label: string, source: string, pick?: "caret" | "selection"): Html =>
  html`<label>${label}<textarea class="source" name="${name}" dir="auto" required data-source="${JSON.stringify(source)}"${
    pick && html` data-pick="${pick}" spellcheck="false" inputmode="none"`
  }>\n${source}</textarea></label>`;

export const choice = (name: string, value: string, label: Content): Html =>
  html`<label class="choice"><input type="radio" name="${name}" value="${value}" required><span>${label}</span></label>`;

export const nameField = ({ kind }: Viewer): Content =>
  kind !== "owner" && textLine("actor", "Your name (optional)");
