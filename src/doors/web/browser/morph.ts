// Makes part of the page match the server's newer markup, in place, and keeps what belongs to the person.

import { CONTROL, type Control, defaultOf, idOf, isTickBox, shownIn, typedIn } from "./dom.js";
import { Idiomorph } from "./idiomorph.js";
import { showLeftOver } from "./problems.js";

/** What a script has filled in, and the server knows nothing of. */
const KEPT = "[data-keep], form > :is(.problem, .outcome, .preview)";
const KEYED = `:is(tr, li, details, a, button, ${CONTROL}, ${KEPT}):not([id], .prose *)`;

/** The attributes that a script or the person has set, such as `open`. */
const ownAttributes = new WeakMap<Node, Set<string | null>>();
/** The address of each private image that a script has replaced with its data. */
const imageAddresses = new WeakMap<Node, string | null>();
function noteOwn(changes: MutationRecord[]): void {
  for (const { target, attributeName, oldValue } of changes) {
    if (attributeName === "src") imageAddresses.set(target, oldValue);
    else if (attributeName !== "value")
      ownAttributes.set(target, (ownAttributes.get(target) ?? new Set()).add(attributeName));
  }
}
const observer = new MutationObserver(noteOwn);
observer.observe(document.body, { attributeOldValue: true, subtree: true });

/** What each form sent, if its last answer was that something had been written. */
export const written = new WeakMap<HTMLFormElement, FormData>();

/** `answered` is a form whose answer the person has seen, so its guards may move under what they typed. */
export function morph(old: Element, fresh: Element, answered?: HTMLFormElement): void {
  noteOwn(observer.takeRecords());
  const sent = answered && !hidesAnothersChange(answered, fresh) ? answered : undefined;
  const forms = [...old.querySelectorAll<HTMLFormElement>("form:not([data-filter])")];
  for (const root of [old, fresh]) addKeys(root);
  Idiomorph.morph(old, fresh, {
    callbacks: {
      beforeNodeMorphed: (node, next) =>
        !(node instanceof Element && isLeftAlone(node, next as Element, sent)),
      beforeNodeRemoved: (node) => !(node instanceof Element && node.matches("[data-keep]")),
      beforeAttributeUpdated: (name, node) => !ownAttributes.get(node)?.has(name),
    },
  });
  for (const keyed of old.querySelectorAll('[id^="~"]')) keyed.removeAttribute("id");
  observer.takeRecords();
  for (const form of forms) if (!form.isConnected) showRemains(form, form === sent);
}

/**
 * What is stored after a save may be more than was sent, by a merge or by a later save of someone else's. Text that is
 * still being typed lacks that change, so it must keep its old guards, and conflict.
 */
function hidesAnothersChange(form: HTMLFormElement, page: Element): boolean {
  const sent = written.get(form);
  if (!sent || !form.matches("[data-edited]")) return false;
  const [next] = [...page.querySelectorAll("form")].filter((each) => idOf(each) === idOf(form));
  const controlsOf = (each?: Element): Control[] => [...(each?.querySelectorAll<Control>(CONTROL) ?? [])];
  const wasSent = (control: Control): boolean =>
    isTickBox(control)
      ? control.checked === sent.getAll(control.name).includes(control.value)
      : control.value.trim() === String(sent.get(control.name)).trim();
  const old = controlsOf(form);
  return controlsOf(next).some(
    (control, at) => old[at] && defaultOf(control) !== defaultOf(old[at]) && !wasSent(control),
  );
}

/**
 * Elements without ids are matched by position, which would turn a link that has the focus, or a ticked box, into its
 * neighbour when a list grows. So for the length of an update, each has an id made from what it is about.
 */
function addKeys(root: Element): void {
  const counts = new Map<string, number>();
  for (const item of root.querySelectorAll(KEYED)) {
    const within = item.parentElement?.closest("form, tr, li, .outcome, [data-keep]") ?? null;
    const key = `~${idOf(within)} ${item.localName} ${subjectOf(item)}`;
    counts.set(key, (counts.get(key) ?? 0) + 1);
    item.id = `${key} ${counts.get(key)}`;
  }
}

function subjectOf(item: Element): string | null | undefined {
  if (item.matches(KEPT)) return item.classList[0];
  if (item.matches("tr, li"))
    return item.querySelector("a")?.getAttribute("href") ?? idOf(item.querySelector("form"));
  if (item.matches("details")) return item.firstElementChild?.textContent?.replace(/\d+/g, "");
  if (item.matches("button, [type=checkbox], [type=radio]"))
    return `${item.getAttribute("name")} ${item.ariaLabel ?? item.getAttribute("value")}`;
  return item.getAttribute("href") ?? item.getAttribute("name");
}

function isLeftAlone(old: Element, fresh: Element, sent?: HTMLFormElement): boolean {
  if (old.matches(KEPT)) return true;
  if (old.matches("img[src^='data:']") && imageAddresses.get(old) === fresh.getAttribute("src"))
    fresh.setAttribute("src", old.getAttribute("src") ?? "");
  if (old.matches(CONTROL)) return keepsValue(old as Control, fresh as Control, sent);
  if (!(old instanceof HTMLFormElement) || old.matches("[data-filter]")) return false;
  const isInUse = old.matches("[aria-busy=true], :has([data-asking])");
  const isOutdated =
    old !== sent && guardsOf(old) !== guardsOf(fresh) && (isInUse || hasUnsavedText(old, fresh));
  old.toggleAttribute("data-outdated", isOutdated);
  return isOutdated || (isInUse && (old !== sent || old.matches(":has([data-asking])")));
}

/** What a form acts on, and the hash, revision or lease that it was shown with. */
const guardsOf = (form: Element): string =>
  [...form.querySelectorAll<HTMLInputElement>("[type=hidden]:not(.outcome *, [data-keep] > *)")]
    .map(({ name, value }) => `${name}=${value}`)
    .join("\n");

const hasUnsavedText = (form: Element, fresh: Element): boolean =>
  typedIn(form).some((control) => {
    const next = fresh.querySelector<Control>(`#${CSS.escape(control.id)}`);
    return !next || shownIn(next) !== shownIn(control);
  });

function keepsValue(old: Control, fresh: Control, sent?: HTMLFormElement): boolean {
  if (shownIn(old) === shownIn(fresh)) return false;
  // A filter's answer can be older than what its field now holds.
  if (old.form?.matches("[data-filter]")) return true;
  const isSaved = old.form === sent && !sent.matches("[data-edited]") && defaultOf(old) !== defaultOf(fresh);
  return shownIn(old) !== defaultOf(old) && !isSaved;
}

/** A form that no longer applies goes, but not why it was refused or what was typed into it. */
function showRemains(form: HTMLFormElement, wasSent: boolean): void {
  const problem = form.querySelector(".problem:not(:empty)")?.textContent;
  const isSaved = wasSent && !problem && !form.matches("[data-edited]");
  const texts = typedIn(form).filter(
    (control) => !isSaved && control.matches("textarea, [type=text]") && control.value,
  );
  if (!problem && texts.length === 0) return;
  showLeftOver(
    problem || "The page has changed, and the form that you were filling in no longer applies.",
    texts.map(({ value }) => value),
  );
}
