// Runs on every page, before the features' own scripts.
import { announceCarriedNotice, preview, sendAction } from "./actions.js";
import { afterTyping, announceFailure, closest, copy, localiseTimes } from "./dom.js";
import { forgetDrafts, keepDraft, watchDrafts } from "./drafts.js";
import { handleForms, onEnter, SUBMIT_BUTTON, submit, tickAll } from "./forms.js";
import { stayLive } from "./live.js";
import { clearMark, unfold } from "./problems.js";
import { applyFilters } from "./refresh.js";
import { pastedToken, signOut } from "./server.js";
import { signIn, useLink, warnIfSignedIn } from "./sign-in.js";
import { rememberWantedPage, takeWantedPage } from "./wanted-page.js";

document.addEventListener("submit", (event) => {
  event.preventDefault();
  const form = event.target as HTMLFormElement;
  ("filter" in form.dataset ? applyFilters(form) : submit(form, event.submitter)).catch(announceFailure);
});
document.addEventListener("input", ({ target }) => {
  const control = target as HTMLInputElement;
  if (control.dataset.all) tickAll(control);
  const { form } = control;
  if (!form) return;
  if ("filter" in form.dataset) return afterTyping(() => applyFilters(form));
  form.dataset.edited = "";
  clearMark(control);
  if (form.dataset.action) keepDraft(form);
  if (form.dataset.preview) afterTyping(() => preview(form));
});
document.addEventListener("click", (event) => {
  const { target, detail } = event;
  // Markup that a user wrote never gets to act as a control.
  if (closest(target, ".prose")) return;
  // Half of a double click must not answer a question, or press the button that has moved into its place.
  if (detail > 1 && closest(target, SUBMIT_BUTTON)) event.preventDefault();
  const copier = closest(target, "[data-copy]");
  if (copier) void copy(copier);
  if (!closest(target, "[data-sign-out]")) return;
  if (document.body.dataset.viewer) forgetDrafts();
  signOut().catch(announceFailure);
});
// A browser cannot point at a required field that is folded away.
document.addEventListener("invalid", ({ target }) => unfold(target as Element), { capture: true });
document.addEventListener("keydown", (event) => {
  if (event.key === "Enter") onEnter(event);
});

function focusSearchOnSlash(event: KeyboardEvent): void {
  const search = document.querySelector<HTMLElement>("[type=search]");
  if (event.key !== "/" || !search || closest(event.target, "input, textarea, select")) return;
  event.preventDefault();
  search.focus();
}

function startConsole(): void {
  handleForms("[data-sign-in]", signIn);
  document.addEventListener("keydown", focusSearchOnSlash);
  // A token that was pasted into a public page would stand in for the session here.
  pastedToken.forget();
  if (document.querySelector("[data-sign-in]")) void rememberWantedPage();
  else takeWantedPage();
  localiseTimes(document);
  if (document.querySelector("[data-sign-out]")) stayLive();
  // Someone quick may have typed before this script came.
  for (const field of document.querySelectorAll<HTMLInputElement>("[data-filter] input"))
    if (field.value !== field.defaultValue)
      applyFilters(field.form as HTMLFormElement).catch(announceFailure);
}

handleForms("[data-action]", sendAction);
announceCarriedNotice();
watchDrafts();

const signedInNotice = document.querySelector<HTMLElement>("body > .alone > [data-signed-in]");
if (signedInNotice) {
  pastedToken.forget();
  handleForms("[data-use-link]", useLink);
  warnIfSignedIn(signedInNotice).catch(announceFailure);
} else if (document.documentElement.classList.contains("console")) startConsole();
