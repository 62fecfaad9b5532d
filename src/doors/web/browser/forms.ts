// What every form does, whoever sends it: asks before it destroys, is sent once at a time, and shows what went wrong.
import { announceFailure, closest, idOf } from "./dom.js";

type Sender = (form: HTMLFormElement, submitter: HTMLElement | null) => Promise<void>;

export const SUBMIT_BUTTON = "button:not([type])";

const senders = new Map<string, Sender>();

/** Says how the forms that match are sent, and the last to match wins. The message of an error that `send` throws is shown in the form. */
export function handleForms(selector: string, send: Sender): void {
  senders.set(selector, send);
}

export async function submit(form: HTMLFormElement, submitter: HTMLElement | null): Promise<void> {
  const [, send] = [...senders].findLast(([selector]) => form.matches(selector)) ?? [];
  if (!send || form.ariaBusy === "true" || (submitter && !isConfirmed(submitter))) return;
  form.ariaBusy = "true";
  try {
    await send(form, submitter);
  } catch (error) {
    const problem = currentForm(form).querySelector(":scope > .problem");
    if (error instanceof Error && problem?.checkVisibility()) problem.textContent = error.message;
    else announceFailure(error);
  } finally {
    form.ariaBusy = null;
  }
}

/** The form itself, or the one that a refresh has put in its place. */
const currentForm = (form: HTMLElement): HTMLElement => document.getElementById(idOf(form)) ?? form;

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
