// Reading the forms of a block's panel, and keeping what was typed in them.
export interface Call {
  key: string;
  args: Record<string, unknown>;
}

type Field = HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement;

const fieldsOf = (form: Element): Field[] => [
  ...form.querySelectorAll<Field>("input[name], textarea[name], select[name]"),
];

/** The same in a suggestion and in the direct action. */
const argumentOf = ({ name }: Field): string => name.replace("payload.", "");

const isRadio = (field: Field): field is HTMLInputElement => field.type === "radio";

/** A text area turns every line end into LF, so the block's exact text comes beside it. */
const sourceOf = (field: HTMLElement): string => JSON.parse(field.dataset.source ?? '""');

function sourceOffset(source: string, shownOffset: number): number {
  let offset = 0;
  for (let shown = 0; shown < shownOffset; shown++) offset += source.startsWith("\r\n", offset) ? 2 : 1;
  return offset;
}

function textAreaValue(field: HTMLTextAreaElement): string | number {
  const source = sourceOf(field);
  const [start, end] = [field.selectionStart, field.selectionEnd].map((at) => sourceOffset(source, at));
  if (field.dataset.pick === "caret") return [...source.slice(0, start)].length;
  if (field.dataset.pick === "selection") return source.slice(start, end);
  return source.includes("\r\n") ? field.value.replaceAll("\n", "\r\n") : field.value;
}

/** The call that the server wrote on the form, with the fields' values added. `a.b` names a nested argument. */
export function callOf(form: HTMLFormElement): Call {
  const call: Call = JSON.parse(form.dataset.call ?? "");
  for (const field of fieldsOf(form)) {
    if (isRadio(field) && !field.checked) continue;
    if (field.type === "checkbox") {
      call.args[field.name] = (field as HTMLInputElement).checked;
      continue;
    }
    if (argumentOf(field) === "args") {
      Object.assign(
        field.name === "args" ? call.args : (call.args.payload as object),
        JSON.parse(field.value),
      );
      continue;
    }
    const value = field instanceof HTMLTextAreaElement ? textAreaValue(field) : field.value;
    if (value === "") continue;
    const [name = "", inner] = field.name.split(".");
    call.args[name] = inner ? { ...(call.args[name] as object), [inner]: value } : value;
  }
  return call;
}

export function showForm(form: HTMLElement, shown: boolean): void {
  form.hidden = !shown;
  const scope = form.parentElement;
  scope?.querySelector(`[aria-controls="${form.id}"]`)?.setAttribute("aria-expanded", String(shown));
}

/** Carries what was typed, and which forms were open, into newer markup. */
export function carryDrafts(from: Element, to: Element): void {
  for (const form of from.querySelectorAll<HTMLFormElement>("form[id]")) {
    const successor = to.querySelector<HTMLFormElement>(`#${CSS.escape(form.id)}`);
    if (!successor) continue;
    showForm(successor, !form.hidden);
    for (const field of fieldsOf(form)) {
      const next = fieldsOf(successor).filter((each) => argumentOf(each) === argumentOf(field));
      if (isRadio(field)) {
        const same = next.filter(isRadio).find(({ value }) => value === field.value);
        if (same) same.checked = field.checked;
      } else if (next[0] && field instanceof HTMLSelectElement) {
        if (!field.selectedOptions[0]?.defaultSelected) next[0].value = field.value;
      } else if (next[0] && "defaultValue" in field && field.value !== field.defaultValue) {
        next[0].value = field.value;
      }
    }
  }
}

const NAME = "grammar-name";

export function rememberName(call: Call): void {
  if (typeof call.args.actor === "string") sessionStorage.setItem(NAME, call.args.actor);
}

export function recallName(form: HTMLElement): void {
  const field = form.querySelector<HTMLInputElement>('[name="actor"]');
  if (field) field.value ||= sessionStorage.getItem(NAME) ?? "";
}
