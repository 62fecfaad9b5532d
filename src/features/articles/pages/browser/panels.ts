// A block's panel, which is fetched from the block's own page, and the forms that are folded away in it.
import type { Effect } from "../../../../doors/web/browser/actions.js";
import { announceFailure, closest, element } from "../../../../doors/web/browser/dom.js";
import { draftedForms } from "../../../../doors/web/browser/drafts.js";
import { morph } from "../../../../doors/web/browser/morph.js";
import { refresh } from "../../../../doors/web/browser/refresh.js";
import { fetchPage } from "../../../../doors/web/browser/server.js";

const NAME = "grammar-name";
/** These forms leave the article as it is. */
const FEEDBACK = "[data-action=block-comment], [data-action=block-vote], [data-action=block-suggest]";

const panelOf = (block: ParentNode): HTMLElement | null => block.querySelector(".panel:not(.prose *)");
const handleOf = (block: Element): HTMLAnchorElement | null => block.querySelector(":scope > .handle");

function setOpen(block: HTMLElement, open: boolean): void {
  block.toggleAttribute("data-open", open);
  handleOf(block)?.setAttribute("aria-expanded", String(open));
}

/** Brings a panel up to date, with how its block has changed since the page showed it. */
async function loadPanel(block: HTMLElement, sent?: HTMLFormElement): Promise<void> {
  const since = sent ? "" : block.dataset.hash;
  const fresh = panelOf(await fetchPage(`${handleOf(block)?.href}?since=${since}`));
  if (!fresh) return;
  const old = panelOf(block);
  if (old) morph(old, fresh, sent);
  else {
    // The article's own markup has no panel, and a refresh must leave it.
    const place = element("div", { className: "panel-place" }, fresh);
    place.dataset.keep = "";
    block.append(place);
  }
}

export async function openPanel(block: HTMLElement): Promise<void> {
  await loadPanel(block);
  const { top } = block.getBoundingClientRect();
  for (const other of document.querySelectorAll<HTMLElement>(".block[data-open]")) setOpen(other, false);
  scrollBy(0, block.getBoundingClientRect().top - top);
  setOpen(block, true);
  const panel = panelOf(block);
  panel?.focus({ preventScroll: true });
  panel?.scrollIntoView({ block: "nearest" });
  if (panel?.dataset.hash !== block.dataset.hash) await refresh();
}

/** Opens the panels in which something was typed and not sent, and leaves the page where it is. */
export async function reopenDrafts(): Promise<void> {
  for (const id of new Set(draftedForms().map((form) => form.slice(form.lastIndexOf("-") + 1)))) {
    const block = document.getElementById(id);
    if (!block || !handleOf(block)) continue;
    await loadPanel(block);
    setOpen(block, true);
  }
}

/** A closed panel stays in the page, with what was typed in it. */
export function closePanel(block: HTMLElement): void {
  setOpen(block, false);
  handleOf(block)?.focus();
}

/** Of the folds that stand side by side, one is open at a time. */
export function showFold(fold: HTMLElement, shown: boolean): void {
  const folds = fold.parentElement;
  for (const each of folds?.querySelectorAll<HTMLElement>(":scope > [data-fold]") ?? []) {
    each.hidden = !(shown && each === fold);
    folds?.querySelector(`[aria-controls="${each.id}"]`)?.setAttribute("aria-expanded", String(!each.hidden));
  }
}

/** A name that was given once is offered in the tab's other forms. */
export function rememberName({ target }: Event): void {
  const name = closest(target, "form")?.querySelector<HTMLInputElement>('[name="actor"]');
  if (name) sessionStorage.setItem(NAME, name.value);
}

export function openFold(fold: HTMLElement): void {
  showFold(fold, true);
  const name = fold.querySelector<HTMLInputElement>('[name="actor"]');
  if (name && !name.value) name.defaultValue = sessionStorage.getItem(NAME) ?? "";
  fold.querySelector<HTMLElement>("textarea, input:not([type=hidden]), select, button")?.focus();
  fold.scrollIntoView({ block: "nearest" });
}

/** Shows what an answer has changed: the article after a change to it, and the panel after anything else. */
export async function catchUp(form: HTMLFormElement, effect: Effect): Promise<void> {
  const { wrote, problem, show } = effect;
  const isDone = Boolean(wrote && !problem);
  if (isDone) form.querySelector(".found")?.replaceChildren();
  const block = closest(form, ".block");
  if (!block || !(wrote || effect.refresh)) return;
  const isChange = isDone && !form.matches(FEEDBACK) && !form.matches("[data-edited]");
  // The block's own page may have ceased to exist, and Undo is on the article's.
  if (isChange && block.dataset.place) return location.assign(block.dataset.place);
  const fold = closest(form, "[data-fold]");
  // The kit does not wait for its refresh, and the panel must not close over the old text.
  if (!effect.refresh) await refresh({ sent: form }).catch(announceFailure);
  if (isDone && !show && fold && !form.matches("[data-edited]")) showFold(fold, false);
  if (isChange) {
    // It comes afresh when the panel is next opened.
    form.remove();
    return closePanel(block);
  }
  // If the block has gone, the page's refresh says so.
  if (handleOf(block)) await loadPanel(block, form).catch(() => {});
  if (fold?.hidden) panelOf(block)?.focus({ preventScroll: true });
}

export function letKeyboardScrollTables(): void {
  const tables = [...document.querySelectorAll<HTMLElement>(".prose :is(table, pre, .math-display)")];
  for (const table of tables.filter(({ scrollWidth, clientWidth }) => scrollWidth > clientWidth))
    table.tabIndex = 0;
}
