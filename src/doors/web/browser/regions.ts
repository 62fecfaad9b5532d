import { closest, idOf, localiseTimes } from "./dom.js";
import { fetchPage } from "./server.js";

const LIVE_MS = 3000;
const FOCUSABLE = "a[href], button, input, select, textarea, summary, [tabindex]";

/** Each region as the server last sent it, so that one which has not changed is left alone. */
const sent = new Map(
  [...document.querySelectorAll("[data-region]")].map((region) => [region.id, region.innerHTML]),
);
let latest = 0;

/** Replaces the regions with those of the page at this address. Of fetches that overlap, the last one wins. */
export async function refresh(
  address = location.href,
  selector = "[data-region]",
  mayReplace = (_region: Element) => true,
): Promise<void> {
  const turn = ++latest;
  const page = await fetchPage(address);
  if (turn !== latest) return;
  if (page.querySelector("[data-sign-in]"))
    throw new Error("You are signed out. Reload the page to sign in.");
  for (const region of document.querySelectorAll<HTMLElement>(selector)) {
    const fresh = page.getElementById(region.id);
    // A filter can start or stop the updates.
    if (fresh) region.toggleAttribute("data-live", fresh.hasAttribute("data-live"));
    if (!fresh || fresh.innerHTML === sent.get(region.id) || !mayReplace(region)) continue;
    sent.set(region.id, fresh.innerHTML);
    carryDrafts(region, fresh);
    keepingFocus(region, () => region.replaceChildren(...fresh.childNodes));
    localiseTimes(region);
  }
}

/** Acting on one item of a list must not lose a reply that was begun on another. */
function carryDrafts(region: Element, fresh: Element): void {
  for (const draft of region.querySelectorAll<HTMLTextAreaElement>("form[id][data-edited] textarea")) {
    const successor = fresh.querySelector<HTMLTextAreaElement>(
      `#${CSS.escape(idOf(draft.form))} textarea[name="${CSS.escape(draft.name)}"]`,
    );
    if (!successor || draft.value === draft.defaultValue) continue;
    successor.value = draft.value;
    successor.form?.setAttribute("data-edited", "");
    successor.closest("details")?.setAttribute("open", "");
  }
}

function keepingFocus(region: HTMLElement, replace: () => void): void {
  const focused = region.contains(document.activeElement) ? document.activeElement : null;
  const nameOf = (control: Element): string =>
    `${idOf(control.closest("form"))} ${control.getAttribute("href") ?? control.textContent} ${control.getAttribute("name")}`;
  const name = focused && nameOf(focused);
  replace();
  if (!name) return;
  const successor = [...region.querySelectorAll<HTMLElement>(FOCUSABLE)].find(
    (control) => nameOf(control) === name,
  );
  if (!successor) region.tabIndex = -1;
  (successor ?? region).focus({ preventScroll: true });
}

/** What someone is reading closely, or has begun to fill in, must not be replaced. */
function isInUse(region: Element): boolean {
  const selection = getSelection();
  return (
    (selection?.isCollapsed === false && region.contains(selection.anchorNode)) ||
    region.contains(closest(document.activeElement, "input, select, textarea")) ||
    region.querySelector(
      "[data-edited], [data-asking], [aria-busy=true], .problem:not(:empty), .outcome:not(:empty)",
    ) !== null
  );
}

export async function stayLive(): Promise<void> {
  for (let seen = latest; ; seen = latest) {
    await new Promise((resolve) => setTimeout(resolve, LIVE_MS));
    // A filter or an action has only just fetched the page.
    if (document.hidden || seen !== latest || !document.querySelector("[data-live]")) continue;
    const isStale = await refresh(location.href, "[data-live], #top", (region) => !isInUse(region)).then(
      () => false,
      () => true,
    );
    document.body.classList.toggle("stale", isStale);
  }
}

export async function applyFilters(form: HTMLFormElement): Promise<void> {
  const address = new URL(form.action);
  for (const [name, value] of new FormData(form))
    if (value !== "") address.searchParams.append(name, String(value));
  history.replaceState(null, "", address);
  await refresh();
}
