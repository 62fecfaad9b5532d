import { closest } from "../../../../doors/web/browser/dom.js";
import { fetchPage } from "../../../../doors/web/browser/server.js";
import { carryDrafts, recallName, showForm } from "./fields.js";

const panelOf = (block: Element): HTMLElement | null => block.querySelector(":scope > .panel");
const handleOf = (block: Element): HTMLAnchorElement | null => block.querySelector(":scope > .handle");

function setOpen(block: HTMLElement, open: boolean): void {
  const panel = panelOf(block);
  if (!handleOf(block)) return;
  if (panel) panel.hidden = !open;
  block.classList.toggle("open", open);
  handleOf(block)?.setAttribute("aria-expanded", String(open));
}

/** Shows a block's panel as it is now, with how the block has changed since the reader last saw it. */
export async function loadPanel(block: HTMLElement): Promise<void> {
  const since = panelOf(block)?.dataset.hash ?? block.dataset.hash;
  const page = await fetchPage(`${block.dataset.url ?? handleOf(block)?.href}?since=${since}`);
  const fresh = page.querySelector<HTMLElement>(".block");
  const panel = fresh && panelOf(fresh);
  const prose = fresh?.querySelector(".prose");
  if (!fresh || !panel || !prose) return;
  if (fresh.dataset.hash !== block.dataset.hash) block.querySelector(".prose")?.replaceWith(prose);
  block.dataset.hash = fresh.dataset.hash;
  const handle = handleOf(block);
  if (handle) handle.textContent = panel.dataset.comments ?? "";
  const old = panelOf(block);
  if (old) carryDrafts(old, panel);
  old?.remove();
  block.append(panel);
  setOpen(block, true);
}

export async function openPanel(block: HTMLElement): Promise<void> {
  const { top } = block.getBoundingClientRect();
  for (const other of document.querySelectorAll<HTMLElement>(".block.open")) setOpen(other, false);
  scrollBy(0, block.getBoundingClientRect().top - top);
  await loadPanel(block);
  panelOf(block)?.focus({ preventScroll: true });
  panelOf(block)?.scrollIntoView({ block: "nearest" });
}

/** A closed panel stays in the page, so that it keeps its drafts. */
export function closePanel(block: HTMLElement): void {
  setOpen(block, false);
  handleOf(block)?.focus();
}

/** Of the forms that stand side by side, one is open at a time. */
export function openForm(form: HTMLElement): void {
  for (const button of form.parentElement?.querySelectorAll(":scope > .row > [aria-controls]") ?? []) {
    const other = document.getElementById(button.getAttribute("aria-controls") ?? "");
    if (other) showForm(other, other === form);
  }
  recallName(form);
  form.querySelector<HTMLElement>("textarea, input, select, button")?.focus();
}

/** Brings the whole page up to date without losing a draft. */
export async function refreshPage(): Promise<void> {
  const fresh = await fetchPage(location.href);
  const focused = closest(document.activeElement, ".block")?.id;
  for (const part of [".masthead", "main", ".colophon"]) {
    const [old, next] = [document.querySelector(part), fresh.querySelector(part)];
    if (!old || !next) continue;
    carryDrafts(old, next);
    for (const panel of old.querySelectorAll<HTMLElement>(".handle ~ .panel")) {
      const block = next.querySelector<HTMLElement>(`#${CSS.escape(panel.parentElement?.id ?? "")}`);
      panel.hidden = true;
      block?.append(panel);
    }
    old.replaceWith(next);
  }
  document.title = fresh.title;
  letKeyboardScrollTables();
  const handle = handleOf(document.getElementById(focused ?? "") ?? document.body);
  (handle ?? document.querySelector("main"))?.focus({ preventScroll: !handle });
}

export function letKeyboardScrollTables(): void {
  const tables = [...document.querySelectorAll<HTMLElement>(".prose :is(table, pre, .math-display)")];
  for (const table of tables.filter(({ scrollWidth, clientWidth }) => scrollWidth > clientWidth))
    table.tabIndex = 0;
}
