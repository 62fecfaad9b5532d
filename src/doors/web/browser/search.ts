import { announceFailure } from "./dom.js";
import { fetchPage } from "./server.js";

const PAUSE_MS = 200;
let waiting: number | undefined;

export function searchSoon(field: HTMLInputElement): void {
  clearTimeout(waiting);
  waiting = setTimeout(() => search(field).catch(announceFailure), PAUSE_MS);
}

async function search(field: HTMLInputElement): Promise<void> {
  const words = field.value.trim();
  const page = words ? await fetchPage(`${field.dataset.search}?q=${encodeURIComponent(words)}`) : undefined;
  if (field.value.trim() === words)
    field.form?.querySelector(".found")?.replaceChildren(page?.querySelector("main fieldset") ?? "");
}
