// A link from elsewhere, such as a notice's, leads to its page whichever way the owner then signs in.
import { request, root, sessionProof } from "./server.js";

const WANTED = "grammar-wanted";
const FRESH_MS = 10 * 60_000;

/** On the sign-in page. A browser leaves the cookie out when it follows a link from another site, so it may be signed in already. */
export async function rememberWantedPage(): Promise<void> {
  localStorage.setItem(WANTED, JSON.stringify({ address: location.href, at: Date.now() }));
  if (sessionProof.get() === null) return;
  // Whatever its status, since the page's own refusal is for the signed-in person to see.
  const answer = await request(location.href).catch(() => undefined);
  const page = new DOMParser().parseFromString((await answer?.text()) ?? "", "text/html");
  if (page.querySelector("[data-sign-out]")) location.replace(location.pathname + location.search);
}

export function takeWantedPage(): string {
  const { address, at } = JSON.parse(localStorage.getItem(WANTED) ?? "{}");
  localStorage.removeItem(WANTED);
  return Date.now() - at < FRESH_MS ? address : `${root}/console`;
}
