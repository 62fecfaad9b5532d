// What every form does, whoever sends it: asks before it destroys, is sent once at a time, and shows what went wrong.
import { announceFailure, closest, idOf } from "./dom.js";

export type Problem = { message: string; field?: string; line?: number };
type Sender = (form: HTMLFormElement, submitter: HTMLElement | null) => Promise<void>;

export const SUBMIT_BUTTON = "button:not([type])";

const senders = new Map<string, Sender>();

/** Says how the forms that match are sent. The message of an error that `send` throws is shown in the form. */
export function handleForms(selector: string, send: Sender): void {
  senders.set(selector, send);
}

export async function submit(form: HTMLFormElement, submitter: HTMLElement | null): Promise<void> {
  const [, send] = [...senders].find(([selector]) => form.matches(selector)) ?? [];
  if (!send || (submitter && !isConfirmed(submitter)) || form.ariaBusy === "true") return;
  form.ariaBusy = "true";
  try {
    await send(form, submitter);
  } catch (error) {
    const problem = currentForm(form).querySelector(".problem");
    if (error instanceof Error && problem?.checkVisibility()) problem.textContent = error.message;
    else announceFailure(error);
  } finally {
    form.ariaBusy = null;
  }
}

/** The form itself, or the one that a refresh has put in its place. */
export const currentForm = (form: HTMLElement): HTMLElement => document.getElementById(idOf(form)) ?? form;

export const partOf = (form: HTMLFormElement, name: string): HTMLElement =>
  form.querySelector(`:scope > .${name}`) as HTMLElement;

export function showProblem(form: HTMLFormElement, problem?: Problem): void {
  for (const marked of form.querySelectorAll("[aria-invalid]")) marked.ariaInvalid = null;
  partOf(form, "problem").textContent = problem?.message ?? "";
  const control =
    problem?.field &&
    form.querySelector<HTMLInputElement | HTMLTextAreaElement>(
      `[name="${CSS.escape(problem.field)}"]:not([type=hidden])`,
    );
  if (!control) return;
  control.ariaInvalid = "true";
  control.closest("details")?.setAttribute("open", "");
  control.focus();
  if (!(control instanceof HTMLTextAreaElement && problem.line)) return;
  const lines = control.value.split("\n");
  const end = lines.slice(0, problem.line).join("\n").length;
  control.setSelectionRange(end - (lines[problem.line - 1]?.length ?? 0), end);
}

/** Gives true on the second press. The question is withdrawn when the button loses the focus. */
function isConfirmed(button: HTMLElement): boolean {
  const { confirm, asking } = button.dataset;
  if (!confirm) return true;
  const withdraw = (): void => {
    button.textContent = button.dataset.asking ?? button.textContent;
    delete button.dataset.asking;
  };
  if (asking) withdraw();
  else {
    button.dataset.asking = button.textContent ?? "";
    button.textContent = confirm;
    button.focus();
    button.addEventListener("blur", withdraw, { once: true });
  }
  return Boolean(asking);
}

/** Ticks every box of the name in `data-all`. */
export function tickAll(box: HTMLInputElement): void {
  for (const other of document.getElementsByName(box.dataset.all ?? ""))
    (other as HTMLInputElement).checked = box.checked;
}

/** Ctrl+Enter or ⌘Enter sends a form from any of its fields. */
export function onEnter(event: KeyboardEvent): void {
  const { target, repeat, ctrlKey, metaKey } = event;
  const { form } = target as HTMLInputElement;
  if (!form) return;
  if (ctrlKey || metaKey) {
    event.preventDefault();
    const pressed = closest<HTMLElement>(target, "button") ?? form.querySelector<HTMLElement>(SUBMIT_BUTTON);
    if (!repeat) pressed?.click();
    return;
  }
  // A held key would answer its own question, and a tick box would press its form's first button.
  if (closest(target, "[type=checkbox]") || (repeat && !closest(target, "textarea"))) event.preventDefault();
}
