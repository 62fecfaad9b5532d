import { html } from "hono/html";
import type { RowKey } from "../../kernel/capability.js";
import type { Content, Html } from "./layout.js";
import type { PageContext } from "./page.js";

interface Form {
  /** Unique on its page. */
  id: string;
  /** Each with a space before it. The browser script chooses how to send the form by these. */
  attributes: Content;
  fields?: Content;
  buttons: Content;
}

/** With the method `dialog`, a browser whose script has not loaded sends nothing, and keeps what was typed. */
export const form = ({ id, attributes, fields, buttons }: Form): Html =>
  html`<form id="${id}" method="dialog"${attributes}>
${fields}<div class="problem" role="alert"></div><div class="row">${buttons}</div><div class="outcome" aria-live="polite"></div></form>`;

export interface ActionForm extends Omit<Form, "attributes"> {
  action: string;
  /** Sent with the fields. */
  fixed?: Record<string, string>;
  /** An action whose outcome is shown as the fields change. It must only read. */
  preview?: string;
  /** What that shows before anything has changed. */
  previewed?: Content;
  /** Set in a line of other controls. */
  inline?: boolean;
  /** The next step, when what was given is more than a request can hold. */
  ifTooLarge?: string;
}

/**
 * A form, which is sent to the action of this name in a feature's `Pages`. Give it an id that stays the same from one
 * view to the next. It then keeps a draft (browser/drafts.ts), writes once however often it is sent (submission.ts),
 * and shows a refusal at its field (problems.ts).
 *
 * - To let visitors send it, list its action in `publicActions`, with `needing`. The limits on calls without a
 *   credential still hold.
 * - To keep a field out of drafts, give it the option `secret`.
 * - To refuse what was typed, `throw refusal(message, field)`.
 * - To place a row's refusal, name the field after the argument. To reword it, add `.catch(reword({ ARGUMENT_OR_CODE: {
 *   field, message } }))`.
 * - To ask first, call `requireAgreement(fields, { question, items, agree })`. It asks again if the items have grown.
 * - To allow the same press twice, set `repeatable` in the action's `Effect`.
 *
 * test/browser/forms-walk.test.ts sends every form with blank and wrong values, and fails on a refusal that marks no
 * field or uses the API's words.
 */
export function actionForm({
  id,
  action,
  fixed = {},
  fields,
  buttons,
  preview,
  previewed,
  inline,
  ifTooLarge,
}: ActionForm): Html {
  const hidden = Object.entries(fixed).map(
    ([name, value]) => html`<input type="hidden" name="${name}" value="${value}">`,
  );
  return form({
    id,
    attributes: html` class="${inline ? "inline" : "stack"}" data-action="${action}"${ifTooLarge && html` data-if-too-large="${ifTooLarge}"`}${preview && html` data-preview="${preview}"`}`,
    fields: [hidden, fields, preview && html`<div class="preview" aria-live="polite">${previewed}</div>`],
    buttons,
  });
}

/** A form of filters, which are kept in the address and applied as they change. */
export const filterForm = (context: PageContext, path: string, fields: Content): Html =>
  html`<form class="filters" role="search" action="${context.link(path.split("/"))}" data-filter>${fields}<button class="unseen" tabindex="-1">Apply</button></form>`;

interface ButtonOptions {
  look?: "primary" | "danger";
  /** Sent as the field `choice`. */
  choice?: string;
  /** The button asks this, and must be pressed again. */
  confirm?: string;
  /** It is shown only to those who may call this row, beside what its form's action needs. */
  needs?: RowKey;
}

export const button = (label: string, { look, choice, confirm, needs }: ButtonOptions = {}): Html =>
  html`<button class="${look}"${needs && html` data-needs="${needs}"`}${choice && html` name="choice" value="${choice}"`}${confirm && html` data-confirm="${confirm}"`}>${label}</button>`;

interface FieldOptions {
  value?: string;
  hint?: Content;
  placeholder?: string;
  required?: boolean;
  /** It may hold a secret, so no draft of it is stored, and leaving the page asks first. */
  secret?: boolean;
  /** Further attributes of the control, each with a space before it. */
  attributes?: Content;
}

const labelled = (label: string, hint: Content, control: Html): Html =>
  html`<label class="field"><span>${label}</span>${control}${hint && html`<small>${hint}</small>`}</label>`;

const attributesOf = (name: string, { placeholder, required, secret, attributes }: FieldOptions): Html =>
  html`name="${name}" autocomplete="off"${placeholder && html` placeholder="${placeholder}"`}${required && html` required`}${secret && html` data-secret`}${attributes}`;

/** A refusal whose `argument` or `field` is this name marks the control. A file is sent as its text. */
export const input = (
  name: string,
  label: string,
  options: FieldOptions & {
    type?: "search" | "password" | "number" | "file" | "datetime-local";
    spellcheck?: boolean;
  } = {},
): Html =>
  labelled(
    label,
    options.hint,
    html`<input type="${options.type ?? "text"}" ${attributesOf(name, options)} spellcheck="${String(options.spellcheck ?? false)}" value="${options.value}">`,
  );

export const textArea = (
  name: string,
  label: string,
  options: FieldOptions & { source?: boolean } = {},
): Html =>
  labelled(
    label,
    options.hint,
    html`<textarea ${attributesOf(name, options)}${options.source && html` class="source" spellcheck="false"`}>\n${options.value}</textarea>`,
  );

/** Each choice is a value, or a value and its label. */
export function select(
  name: string,
  label: string,
  choices: readonly (string | [string, string])[],
  options: FieldOptions = {},
): Html {
  const pairs = choices.map((choice) => (typeof choice === "string" ? [choice, choice] : choice));
  return labelled(
    label,
    options.hint,
    html`<select ${attributesOf(name, options)}>${pairs.map(
      ([value, text]) =>
        html`<option value="${value}"${value === options.value && html` selected`}>${text}</option>`,
    )}</select>`,
  );
}

export const checkbox = (name: string, label: Content, { value = "on", checked = false } = {}): Html =>
  html`<label class="check"><input type="checkbox" name="${name}" value="${value}"${checked && html` checked`}><span>${label}</span></label>`;

export const radio = (name: string, value: string, label: Content, { checked = false } = {}): Html =>
  html`<label class="choice"><input type="radio" name="${name}" value="${value}" required${checked && html` checked`}><span>${label}</span></label>`;

/** Fields side by side, where there is room. */
export const fieldRow = (...fields: Content[]): Html => html`<div class="fields">${fields}</div>`;
