import { localiseTimes } from "./dom.js";
import { morph } from "./morph.js";
import { request } from "./server.js";

const PARTS = [".side", ".masthead", "main", ".colophon"];
const TIMEOUT_MS = 30_000;
/** The statuses of a page that says what has become of its subject. */
const SHOWN_STATUSES = [200, 403, 404, 410];

export class SignedOut extends Error {}

/** When what the page shows was read, and why the last try to read it again failed. */
export const reading: { at: number; failure?: Error; underWay: number } = { at: Date.now(), underWay: 0 };

interface Options {
  /** The form whose answer calls for this. Its guards move, though it holds typed text. */
  sent?: HTMLFormElement;
  /** Asked when the answer has come. */
  mayApply?: () => boolean;
}

let latest = 0;
let lastSent: HTMLFormElement | undefined;

/** Brings the whole page up to date, in place. Of fetches that overlap, the last one wins. */
export async function refresh({ sent, mayApply = () => true }: Options = {}): Promise<void> {
  const [turn, at] = [++latest, Date.now()];
  lastSent = sent ?? lastSent;
  reading.underWay++;
  try {
    const page = await fetchAgain();
    if (turn !== latest || !mayApply()) return;
    show(page, lastSent);
    Object.assign(reading, { at, failure: undefined });
  } catch (error) {
    if (turn === latest) reading.failure = error as Error;
    throw error;
  } finally {
    reading.underWay--;
    if (turn === latest) {
      lastSent = undefined;
      document.dispatchEvent(new Event("refreshed"));
    }
  }
}

async function fetchAgain(): Promise<Document> {
  const response = await request(location.href, { signal: AbortSignal.timeout(TIMEOUT_MS) }).catch(() => {
    throw new Error("The server does not answer.");
  });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (response.status === 401 || page.querySelector("[data-sign-in]"))
    throw new SignedOut("You are signed out.");
  if (SHOWN_STATUSES.includes(response.status) && page.querySelector("main")) return page;
  throw new Error(
    page.querySelector("main p:not([id])")?.textContent ?? `The server answered ${response.status}.`,
  );
}

function show(page: Document, sent?: HTMLFormElement): void {
  if (document.documentElement.matches(".console")) localiseTimes(page);
  const focused = document.activeElement as HTMLElement;
  const pressed = document.querySelector("[data-asking]") ?? document.querySelector("main button:hover");
  const top = pressed?.getBoundingClientRect().top ?? 0;
  document.title = page.title;
  for (const part of PARTS) {
    const [old, fresh] = [document.querySelector(part), page.querySelector(part)];
    if (old && fresh) morph(old, fresh, sent);
  }
  // A button that is about to be pressed stays where it is, whatever has come or gone above it.
  if (pressed?.checkVisibility()) scrollBy(0, pressed.getBoundingClientRect().top - top);
  if (document.activeElement !== focused && document.activeElement === document.body)
    (focused.isConnected ? focused : document.querySelector("main"))?.focus({ preventScroll: true });
}

export async function applyFilters(form: HTMLFormElement): Promise<void> {
  const address = new URL(form.action);
  for (const [name, value] of new FormData(form))
    if (value !== "") address.searchParams.append(name, String(value));
  history.replaceState(null, "", address);
  await refresh();
}
