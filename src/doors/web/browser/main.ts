import { copy } from "./copy.js";
import { showAsTokenHolder, signOut } from "./credentials.js";
import { announceFailure, closest, letKeyboardScrollTables } from "./dom.js";
import { showForm } from "./fields.js";
import { closePanel, openForm, openPanel } from "./panels.js";
import { searchSoon } from "./search.js";
import { watchSelection } from "./selection.js";
import { pastedToken } from "./server.js";
import { submit } from "./submit.js";

async function onClick(event: MouseEvent): Promise<void> {
  const { target, ctrlKey, metaKey, shiftKey } = event;
  // An article's own markup never gets to act as a control.
  if (closest(target, ".prose")) return;
  const block = closest(target, ".block");
  if (block && closest(target, ".handle") && !(ctrlKey || metaKey || shiftKey)) {
    event.preventDefault();
    return block.classList.contains("open") ? closePanel(block) : openPanel(block);
  }
  if (block && closest(target, "[data-close]")) return closePanel(block);
  const copier = closest(target, "[data-copy]");
  if (copier) return copy(copier);
  if (closest(target, "[data-sign-out]")) return signOut();
  const form = document.getElementById(
    closest(target, "[aria-controls]")?.getAttribute("aria-controls") ?? "",
  );
  if (form) return form.hidden ? openForm(form) : showForm(form, false);
}

document.addEventListener("click", (event) => onClick(event).catch(announceFailure));
document.addEventListener("submit", (event) => {
  event.preventDefault();
  void submit(event.target as HTMLFormElement);
});
document.addEventListener("keydown", ({ key, target, ctrlKey, metaKey, isComposing }) => {
  const block = closest(target, ".block.open");
  if (key === "Escape" && block && !isComposing) closePanel(block);
  if (key === "Enter" && (ctrlKey || metaKey)) closest<HTMLFormElement>(target, "form")?.requestSubmit();
});
// A read-only text area would show no caret to cut at.
document.addEventListener("beforeinput", (event) => {
  if (closest(event.target, "[data-pick]")) event.preventDefault();
});
document.addEventListener("input", ({ target }) => {
  const field = closest<HTMLInputElement>(target, "[data-search]");
  if (field) searchSoon(field);
});

letKeyboardScrollTables();
watchSelection();
if (pastedToken.get()) showAsTokenHolder().catch(announceFailure);
