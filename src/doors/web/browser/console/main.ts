import { copy } from "../copy.js";
import { announceFailure, closest } from "../dom.js";
import { pastedToken } from "../server.js";
import { announceCarriedNotice, preview, submit } from "./actions.js";
import { applyFilters, isConfirmed, signIn, signOut, tickAll } from "./controls.js";
import { stayLive } from "./regions.js";
import { localiseTimes } from "./times.js";

const TYPING_MS = 150;
const SENDER = "button:not([type])";
let typing: number | undefined;

function afterTyping(work: () => Promise<void>): void {
  clearTimeout(typing);
  typing = setTimeout(() => work().catch(announceFailure), TYPING_MS);
}

async function onSubmit({ target, submitter }: SubmitEvent): Promise<void> {
  const form = target as HTMLFormElement;
  if ("filter" in form.dataset) return applyFilters(form);
  if ("signIn" in form.dataset) return signIn(form);
  if (!submitter || isConfirmed(submitter)) return submit(form, submitter);
}

function onEnter(event: KeyboardEvent): void {
  const { target, repeat, ctrlKey, metaKey } = event;
  const { form } = target as HTMLInputElement;
  if (!form) return;
  if (ctrlKey || metaKey) {
    event.preventDefault();
    const pressed = closest<HTMLElement>(target, "button") ?? form.querySelector<HTMLElement>(SENDER);
    if (!repeat) pressed?.click();
    return;
  }
  // A held key would answer its own question, and a tick box would press its form's first button.
  if (closest(target, "[type=checkbox]") || (repeat && !closest(target, "textarea"))) event.preventDefault();
}

document.addEventListener("submit", (event) => {
  event.preventDefault();
  onSubmit(event).catch(announceFailure);
});
document.addEventListener("input", ({ target }) => {
  const control = target as HTMLInputElement;
  if (control.dataset.all) tickAll(control);
  const { form } = control;
  if (!form) return;
  if ("filter" in form.dataset) return afterTyping(() => applyFilters(form));
  form.dataset.edited = "";
  if (form.dataset.preview) afterTyping(() => preview(form));
});
document.addEventListener("click", (event) => {
  const { target, detail } = event;
  // Half of a double click must not answer a question, or press the button that has moved into its place.
  if (detail > 1 && closest(target, SENDER)) event.preventDefault();
  const copier = closest(target, "[data-copy]");
  if (copier) void copy(copier);
  if (closest(target, "[data-sign-out]")) signOut().catch(announceFailure);
});
document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (key === "Enter") return onEnter(event);
  const search = document.querySelector<HTMLElement>("[type=search]");
  if (key !== "/" || !search || closest(target, "input, textarea, select")) return;
  event.preventDefault();
  search.focus();
});

// A token that was pasted into an article's page would stand in for the owner's session here.
pastedToken.forget();
localiseTimes(document);
announceCarriedNotice();
void stayLive();
// Someone quick may have typed before this script came.
for (const field of document.querySelectorAll<HTMLInputElement>("[data-filter] input"))
  if (field.value !== field.defaultValue) applyFilters(field.form as HTMLFormElement).catch(announceFailure);
