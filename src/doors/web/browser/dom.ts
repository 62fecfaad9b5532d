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

export function letKeyboardScrollTables(): void {
  const tables = [...document.querySelectorAll<HTMLElement>(".prose table")];
  for (const table of tables.filter(({ scrollWidth, clientWidth }) => scrollWidth > clientWidth))
    table.tabIndex = 0;
}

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
