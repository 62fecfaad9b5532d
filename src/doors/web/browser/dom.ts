type Tags = HTMLElementTagNameMap;

/** Strings among the children become text, never markup. */
export function element<Tag extends keyof Tags>(
  tag: Tag,
  properties: Partial<Tags[Tag]>,
  ...children: (Node | string)[]
): Tags[Tag] {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const closest = <Found extends HTMLElement>(
  from: EventTarget | null,
  selector: string,
): Found | null =>
  (from instanceof Element ? from : from instanceof Node ? from.parentElement : null)?.closest(selector) ??
  null;

export const partOf = (form: HTMLFormElement, name: string): HTMLElement =>
  form.querySelector(`:scope > .${name}`) as HTMLElement;

/** The markup is the server's own, in which all of a user's text has been escaped. */
export function fill(part: HTMLElement, markup = ""): void {
  part.innerHTML = markup;
  if (document.documentElement.matches(".console")) localiseTimes(part);
}

const ANNOUNCEMENT_MS = 8000;
const OFFER_MS = 20_000;
let fading: number | undefined;

/** `offer` is the server's markup for a button or a link. The notice stays while someone is reaching for that. */
export function announce(text: string, offer?: string): void {
  const region = document.getElementById("announcement");
  if (!region) return;
  fill(region, offer);
  region.prepend(text);
  const fade = (): void => {
    if (offer && region.matches(":hover, :focus-within")) fading = setTimeout(fade, ANNOUNCEMENT_MS);
    else region.replaceChildren();
  };
  clearTimeout(fading);
  fading = setTimeout(fade, offer ? OFFER_MS : ANNOUNCEMENT_MS);
}

export const announceFailure = (error: unknown): void =>
  announce(error instanceof Error ? error.message : String(error));

/** A page served over plain HTTP to another machine has no clipboard, so there the text is only selected. */
export async function copy(button: HTMLElement): Promise<void> {
  const source = button.closest(".copyable")?.querySelector("pre") as HTMLElement;
  try {
    await navigator.clipboard.writeText(source.textContent ?? "");
    announce("Copied.");
  } catch {
    getSelection()?.selectAllChildren(source);
    announce("The text is selected. Copy it with Ctrl+C or ⌘C.");
  }
}

const TODAY = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });
const EARLIER = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export function localiseTimes(within: ParentNode): void {
  for (const element of within.querySelectorAll("time")) {
    const at = new Date(element.dateTime);
    if (Number.isNaN(at.getTime())) continue;
    const style =
      element.dataset.style === "clock"
        ? { timeStyle: "short" as const }
        : element.dataset.style === "day"
          ? { month: "short" as const, day: "numeric" as const }
          : undefined;
    const usual = at.toDateString() === new Date().toDateString() ? TODAY : EARLIER;
    element.textContent = (style ? new Intl.DateTimeFormat(undefined, style) : usual).format(at);
  }
}

/** Not the property, since a field named `id` would stand in for it. */
export const idOf = (form: Element | null): string => form?.getAttribute("id") ?? "";

const TYPING_PAUSE_MS = 150;
let typing: number | undefined;

/** Runs the work once typing pauses, in place of any that still waits. */
export function afterTyping(work: () => Promise<void>): void {
  clearTimeout(typing);
  typing = setTimeout(() => work().catch(announceFailure), TYPING_PAUSE_MS);
}

export type Control = HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement;

export const CONTROL = "input:not([type=hidden]), textarea, select";

export const isTickBox = (control: Control): control is HTMLInputElement & { type: "checkbox" | "radio" } =>
  control.matches("[type=checkbox], [type=radio]");

export const shownIn = (control: Control): string | boolean =>
  isTickBox(control) ? control.checked : control.value;

export function defaultOf(control: Control): string | boolean {
  if (control instanceof HTMLSelectElement)
    return (control.querySelector<HTMLOptionElement>("[selected]") ?? control.options[0])?.value ?? "";
  return isTickBox(control) ? control.defaultChecked : control.defaultValue;
}

/** The controls that no longer hold what the server put in them. */
export const typedIn = (form: Element): Control[] =>
  [...form.querySelectorAll<Control>(CONTROL)].filter((control) => shownIn(control) !== defaultOf(control));
