import { afterAction } from "../../../../doors/web/browser/actions.js";
import { afterTyping, announceFailure, closest } from "../../../../doors/web/browser/dom.js";
import { fetchPage } from "../../../../doors/web/browser/server.js";
import { followFragments } from "./fragments.js";
import { watchImages } from "./images.js";
import {
  catchUp,
  closePanel,
  letKeyboardScrollTables,
  openFold,
  openPanel,
  rememberName,
  reopenDrafts,
  showFold,
} from "./panels.js";
import { watchSelection } from "./selection.js";
import { rememberSuggestions } from "./suggestions.js";
import { watchToken } from "./token.js";

async function onClick(event: MouseEvent): Promise<void> {
  const { target, ctrlKey, metaKey, shiftKey } = event;
  // An article's own markup never gets to act as a control.
  if (closest(target, ".prose")) return;
  const block = closest(target, ".block");
  if (block && closest(target, ".handle") && !(ctrlKey || metaKey || shiftKey)) {
    event.preventDefault();
    return block.matches("[data-open]") ? closePanel(block) : openPanel(block);
  }
  if (block && closest(target, "[data-close]")) return closePanel(block);
  const fold = document.getElementById(
    closest(target, "[aria-controls]")?.getAttribute("aria-controls") ?? "",
  );
  if (fold?.dataset.fold) return fold.hidden ? openFold(fold) : showFold(fold, false);
}

async function searchBlocks(field: HTMLInputElement): Promise<void> {
  const words = field.value.trim();
  const page = words ? await fetchPage(`${field.dataset.search}?q=${encodeURIComponent(words)}`) : undefined;
  if (field.value.trim() === words)
    field.form?.querySelector(".found")?.replaceChildren(page?.querySelector("main fieldset") ?? "");
}

watchImages();

if (document.documentElement.classList.contains("reader")) {
  afterAction(catchUp);
  document.addEventListener("submit", rememberName);
  document.addEventListener("click", (event) => onClick(event).catch(announceFailure));
  document.addEventListener("keydown", ({ key, target, isComposing }) => {
    const block = closest(target, ".block[data-open]");
    if (key === "Escape" && block && !isComposing) closePanel(block);
  });
  // A read-only text area would show no caret to cut at.
  document.addEventListener("beforeinput", (event) => {
    if (closest(event.target, "[data-pick]")) event.preventDefault();
  });
  document.addEventListener("input", ({ target }) => {
    const field = closest<HTMLInputElement>(target, "[data-search]");
    if (field) afterTyping(() => searchBlocks(field));
    closest(target, "form")?.querySelector(".previewed")?.classList.add("outdated");
  });
  document.addEventListener("formdata", ({ target, formData }) => {
    const area = (target as HTMLFormElement).querySelector<HTMLTextAreaElement>("[data-pick]");
    if (!area) return;
    formData.set("start", String(area.selectionStart));
    formData.set("end", String(area.selectionEnd));
  });
  document.addEventListener("draft", ({ target }) => {
    const fold = closest(target, "[data-fold]");
    if (fold) showFold(fold, true);
  });
  document.addEventListener("refreshed", letKeyboardScrollTables);

  letKeyboardScrollTables();
  watchSelection();
  watchToken();
  rememberSuggestions();
  followFragments();
  reopenDrafts().catch(announceFailure);
}
