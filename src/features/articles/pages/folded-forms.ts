import { html } from "hono/html";
import type { Content, Html } from "../../../doors/web/layout.js";

/** A form of a block's panel, which is hidden until its opener is pressed. */
export interface FoldedForm {
  /** Unique in its panel. */
  name: string;
  opener: string;
  form: Html;
}

/** Openers for the forms that are named in `leading`, in that order, and "More" for the rest. */
export function foldedForms(scope: string, forms: FoldedForm[], leading: string[]): Html {
  const first = leading.flatMap((name) => forms.find((form) => form.name === name) ?? []);
  const rest = forms.filter((form) => !first.includes(form));
  const opener = ({ name, opener }: Omit<FoldedForm, "form">): Html =>
    html`<button type="button" aria-expanded="false" aria-controls="${name}-fold-${scope}">${opener}</button>`;
  const fold = (name: string, content: Content): Html =>
    html`<div id="${name}-fold-${scope}" data-fold="${name}" hidden>${content}</div>`;
  return html`<div class="folds needs-script"><div class="row">${first.map(opener)}${rest.length > 0 && opener({ name: "more", opener: "More" })}</div>
${rest.length > 0 && fold("more", rest.map(opener))}
${first.map(({ name, form }) => fold(name, form))}${rest.map(({ name, opener, form }) => fold(name, [html`<h2>${opener}</h2>`, form]))}</div>`;
}
