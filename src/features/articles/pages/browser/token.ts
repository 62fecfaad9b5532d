// A token that was pasted into a public page, or that came in an invitation's link. The tab keeps it.
import { announce, announceFailure } from "../../../../doors/web/browser/dom.js";
import { handleForms } from "../../../../doors/web/browser/forms.js";
import { showProblem } from "../../../../doors/web/browser/problems.js";
import { refresh } from "../../../../doors/web/browser/refresh.js";
import { pastedToken, request, root } from "../../../../doors/web/browser/server.js";

async function useToken(form: HTMLFormElement): Promise<void> {
  showProblem(form);
  const token = form.querySelector("input")?.value.trim() ?? "";
  const refuse = (message: string): void => showProblem(form, { message, field: "token" });
  if (!/^[!-~]+$/.test(token)) return refuse("That is not a token. Paste it whole, with nothing around it.");
  const answer = await request(`${root}/api/tokens/self`, { headers: { authorization: `Bearer ${token}` } });
  // A 403 is a good token that may not ask about itself.
  if (!answer.ok && answer.status !== 403) return refuse((await answer.json()).message);
  pastedToken.set(token);
  form.reset();
  delete form.dataset.edited;
  await refresh();
  announce("This tab now uses your token.");
}

/** A browser fetches an image without the token. A `data:` address, unlike a blob's, gives an SVG no origin. */
async function loadWithToken(image: HTMLImageElement): Promise<void> {
  // An article's author chooses the address, so the token goes only to the route that serves images.
  const { origin, pathname } = new URL(image.src, location.href);
  if (!pastedToken.get() || origin !== location.origin || !/\/a\/[^/]+\/images\/[^/]+$/.test(pathname))
    return;
  const response = await request(image.src, { redirect: "error" });
  if (!response.ok) return;
  const reader = new FileReader();
  reader.addEventListener("load", () => image.setAttribute("src", String(reader.result)));
  reader.readAsDataURL(await response.blob());
}

export function watchToken(): void {
  handleForms("[data-token]", useToken);
  const invitation =
    document.querySelector("article > [data-invitation]") &&
    new URLSearchParams(location.search).get("share");
  const token = invitation ?? pastedToken.get();
  if (token) pastedToken.set(token);
  // A page arrives without the tab's token, so it is asked for again with it.
  if (token && !invitation) refresh().catch(announceFailure);
  const retry = (image: EventTarget | null): void => {
    if (image instanceof HTMLImageElement) loadWithToken(image).catch(announceFailure);
  };
  document.addEventListener("error", ({ target }) => retry(target), { capture: true });
  for (const image of document.images) if (image.complete && image.naturalWidth === 0) retry(image);
}
