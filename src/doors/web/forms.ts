import { html } from "hono/html";
import type { Content, Html } from "./layout.js";
import type { PageContext } from "./screen.js";

export interface ActionForm {
  /** Unique on its page. */
  id: string;
  action: string;
  /** Sent with the fields. */
  fixed?: Record<string, string>;
  fields?: Content;
  buttons: Content;
  /** An action whose outcome is shown as the fields change. It must only read. */
  preview?: string;
  /** Set in a line of other controls. */
  inline?: boolean;
  /** The next step, when what was given is more than a request can hold. */
  ifTooLarge?: string;
}

/** With the method `dialog`, a browser whose script has not loaded sends nothing, and keeps what was typed. */
export function actionForm({
  id,
  action,
  fixed = {},
  fields,
  buttons,
  preview,
  inline,
  ifTooLarge,
}: ActionForm): Html {
  const hidden = Object.entries(fixed).map(
    ([name, value]) => html`<input type="hidden" name="${name}" value="${value}">`,
  );
  return html`<form id="${id}" method="dialog" class="${inline ? "inline" : "stack"}" data-action="${action}"${ifTooLarge && html` data-if-too-large="${ifTooLarge}"`}${preview && html` data-preview="${preview}"`}>
${hidden}${fields}${preview && html`<div class="preview" aria-live="polite"></div>`}<div class="problem" role="alert"></div><div class="row">${buttons}</div><div class="outcome" aria-live="polite"></div></form>`;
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
}

export const button = (label: string, { look, choice, confirm }: ButtonOptions = {}): Html =>
  html`<button class="${look}"${choice && html` name="choice" value="${choice}"`}${confirm && html` data-confirm="${confirm}"`}>${label}</button>`;

interface FieldOptions {
  value?: string;
  hint?: Content;
  placeholder?: string;
  required?: boolean;
}

const labelled = (label: string, hint: Content, control: Html): Html =>
  html`<label class="field"><span>${label}</span>${control}${hint && html`<small>${hint}</small>`}</label>`;

const attributes = (name: string, { placeholder, required }: FieldOptions): Html =>
  html`name="${name}" autocomplete="off"${placeholder && html` placeholder="${placeholder}"`}${required && html` required`}`;

/** A refusal whose `argument` or `field` is this name marks the control. A file is sent as its text. */
export const input = (
  name: string,
  label: string,
  options: FieldOptions & { type?: "search" | "password" | "number" | "file" | "datetime-local" } = {},
): Html =>
  labelled(
    label,
    options.hint,
    html`<input type="${options.type ?? "text"}" ${attributes(name, options)} spellcheck="false" value="${options.value}">`,
  );

export const textArea = (
  name: string,
  label: string,
  options: FieldOptions & { source?: boolean } = {},
): Html =>
  labelled(
    label,
    options.hint,
    html`<textarea ${attributes(name, options)}${options.source && html` class="source" spellcheck="false"`}>\n${options.value}</textarea>`,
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
    html`<select ${attributes(name, options)}>${pairs.map(
      ([value, text]) =>
        html`<option value="${value}"${value === options.value && html` selected`}>${text}</option>`,
    )}</select>`,
  );
}

export const checkbox = (name: string, label: Content, { value = "on", checked = false } = {}): Html =>
  html`<label class="check"><input type="checkbox" name="${name}" value="${value}"${checked && html` checked`}><span>${label}</span></label>`;

/** Fields side by side, where there is room. */
export const fieldRow = (...fields: Content[]): Html => html`<div class="fields">${fields}</div>`;
