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

const ANNOUNCEMENT_MS = 8000;
let fading: number | undefined;

export function announce(text: string): void {
  const region = document.getElementById("announcement");
  region?.replaceChildren(text);
  clearTimeout(fading);
  fading = setTimeout(() => region?.replaceChildren(), ANNOUNCEMENT_MS);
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
