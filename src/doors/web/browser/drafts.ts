// Keeps what is typed into a form until it has been saved, and puts it back whenever that form is shown again.
import { type Control, element, idOf, isTickBox, typedIn } from "./dom.js";
import { showLeftOver, unfold } from "./problems.js";
import { pastedToken } from "./server.js";

interface Draft {
  /** The values of each field that was changed, by name. */
  typed: Record<string, string[]>;
  /** As they were under that typing, so that a draft of an older version conflicts and does not overwrite. */
  hidden: Record<string, string>;
  /** It was sent under this key, and no answer came. */
  key?: string;
  at: number;
}

const FORMS = "form[id][data-action]";
const HIDDEN = ":scope > [type=hidden]";
const ANY_DRAFT = "grammar-draft ";
/** How long the server knows a key. */
const KEY_KEPT_MS = 24 * 60 * 60_000;
const KEPT_MS = 7 * KEY_KEPT_MS;
/** For a key that is pasted where none belongs. */
const CREDENTIAL = /\b(?:gt_|sk-|gh[pousr]_|github_pat_|xox.-|AKIA|eyJ|Bearer )[\w-]{16}|PRIVATE KEY-----/;

/** Those of a signed-in person are kept under their name, and a visitor's under none. */
const { viewer = "" } = document.body.dataset;
const [own, visitors] = [`${ANY_DRAFT}${viewer} `, `${ANY_DRAFT} `];
const STORES = [sessionStorage, localStorage];

/** What a pasted token or an invitation shows may be private, so its drafts end with the tab, as it does. */
const storage = (): Storage => (!viewer && pastedToken.wasHeld ? sessionStorage : localStorage);

/** A filter changes the query, and it is still the same page. */
const pagePrefix = (): string =>
  `${own}${location.pathname}${document.querySelector("[data-filter]") ? "" : location.search}#`;
const itemOf = (form: HTMLFormElement): string => pagePrefix() + idOf(form);
const itemsUnder = (prefix: string): string[] =>
  STORES.flatMap(Object.keys).filter((item) => item.startsWith(prefix));
const read = (item: string): Draft | null =>
  JSON.parse(sessionStorage.getItem(item) ?? localStorage.getItem(item) ?? "null");

function remove(item: string): void {
  for (const store of STORES) store.removeItem(item);
}

/** The ids of this page's forms that have drafts, whether or not they have been fetched. */
export const draftedForms = (): string[] =>
  itemsUnder(pagePrefix()).map((item) => item.slice(pagePrefix().length));

/** It starts with its time. `randomUUID` is missing on plain HTTP. */
export const newKey = (): string => [Date.now(), ...crypto.getRandomValues(new Uint32Array(4))].join("-");

/** A field of an outcome, such as a conflict's, would not be there to take its draft back. */
const isStorable = (control: Control): boolean =>
  !control.matches("[type=password], [type=file], [data-secret], .outcome textarea") &&
  !CREDENTIAL.test(control.value);

const unsavedIn = (form: HTMLFormElement): Control[] => ("edited" in form.dataset ? typedIn(form) : []);

/** Stores the form's draft, or removes it if nothing is unsaved. False if some of it could end with the tab. */
export function keepDraft(form: HTMLFormElement): boolean {
  const unsaved = unsavedIn(form);
  // A hidden field may hold the text that an editor began with, and nothing can be restored without it.
  const storable = hiddenIn(form).every(isStorable) ? unsaved.filter(isStorable) : [];
  remove(itemOf(form));
  // Ticks alone are a selection, which should not come back unnoticed.
  if (storable.every(isTickBox)) return storable.length === unsaved.length;
  const data = new FormData(form);
  const draft: Draft = {
    typed: Object.fromEntries(storable.map(({ name }) => [name, data.getAll(name).map(String)])),
    hidden: Object.fromEntries(hiddenIn(form).map(({ name, value }) => [name, value])),
    key: form.dataset.key,
    at: Date.now(),
  };
  try {
    storage().setItem(itemOf(form), JSON.stringify(draft));
    return storable.length === unsaved.length && storage() === localStorage;
  } catch {
    return false;
  }
}

const hiddenIn = (form: HTMLFormElement): HTMLInputElement[] => [
  ...form.querySelectorAll<HTMLInputElement>(HIDDEN),
];

function restore(form: HTMLFormElement): void {
  const draft = read(itemOf(form));
  // Someone quick may have typed before this script came.
  if (typedIn(form).length > 0) form.dataset.edited = "";
  if (!draft || typedIn(form).length > 0) return;
  for (const [name, values] of Object.entries(draft.typed))
    for (const control of form.querySelectorAll<Control>(
      `[name="${CSS.escape(name)}"]:not([type=hidden], button)`,
    )) {
      if (isTickBox(control)) control.checked = values.includes(control.value);
      else control.value = values[0] ?? "";
    }
  const leftOver = Object.entries(draft.typed).flatMap(([name, values]) =>
    form.elements.namedItem(name) ? [] : values.filter(Boolean),
  );
  if (leftOver.length > 0)
    showLeftOver("The form has changed, and part of your draft has no field now.", leftOver);
  const restored = typedIn(form);
  // The page already shows it, so it was saved after all.
  if (restored.length === 0) {
    remove(itemOf(form));
    return;
  }
  const moved = hiddenIn(form)
    .filter(({ name, value }) => (draft.hidden[name] ?? value) !== value)
    .map((control) => ({ control, current: control.value }));
  for (const { control } of moved) control.value = draft.hidden[control.name] ?? "";
  if (draft.key) form.dataset.key = draft.key;
  const discard = (): void => {
    form.reset();
    for (const { control, current } of moved) control.value = current;
    delete form.dataset.key;
    restored[0]?.dispatchEvent(new Event("input", { bubbles: true }));
    delete form.dataset.edited;
    delete form.dataset.outdated;
    withdrawNotice(form);
    restored[0]?.focus();
  };
  form.prepend(noticeOf(draft, discard));
  restored.forEach(unfold);
  restored[0]?.dispatchEvent(new Event("input", { bubbles: true }));
  form.dispatchEvent(new Event("draft", { bubbles: true }));
}

function noticeOf({ key }: Draft, discard: () => void): HTMLElement {
  const isRemembered = Date.now() - Number.parseInt(key ?? "", 10) < KEY_KEPT_MS;
  const words = key
    ? `You sent this, and no answer came. ${isRemembered ? "Sending it again will not do it twice." : "Check whether it was done before you send it again."}`
    : "This is what you typed earlier. It is not saved yet.";
  const button = element("button", { type: "button", onclick: discard }, "Discard");
  const notice = element("div", { className: "draft", role: "status" }, element("span", {}, words), button);
  notice.dataset.keep = "";
  return notice;
}

export const withdrawNotice = (form: HTMLFormElement): void =>
  form.querySelector(":scope > .draft")?.remove();

/** On signing out. */
export function forgetDrafts(): void {
  for (const form of document.querySelectorAll("[data-edited]")) form.removeAttribute("data-edited");
  itemsUnder(ANY_DRAFT).forEach(remove);
}

export function watchDrafts(): void {
  for (const item of itemsUnder(ANY_DRAFT)) {
    // A visitor may be someone whose session has ended, and who will sign in again.
    const isAnothers = viewer !== "" && !item.startsWith(own) && !item.startsWith(visitors);
    if (isAnothers || Date.now() - (read(item)?.at ?? 0) > KEPT_MS) remove(item);
  }
  const seen = new WeakSet<HTMLFormElement>();
  function restoreNew(): void {
    for (const form of document.querySelectorAll<HTMLFormElement>(FORMS)) {
      if (!seen.has(form)) restore(form);
      seen.add(form);
    }
  }
  // After the features' own scripts, which may listen for a draft.
  queueMicrotask(() => {
    restoreNew();
    new MutationObserver(restoreNew).observe(document.body, { childList: true, subtree: true });
  });
  const keepAll = (): boolean[] =>
    [...document.querySelectorAll<HTMLFormElement>(`${FORMS}[data-edited]`)].map(keepDraft);
  addEventListener("beforeunload", (event) => {
    if (keepAll().includes(false)) event.preventDefault();
  });
}
