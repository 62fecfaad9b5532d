import { announce } from "./dom.js";

const TOKEN = "grammar-token";

/** A pasted token lasts as long as the tab. The class shows the button that forgets it, whatever the server answers. */
export const pastedToken = {
  /** The page may show what only a token reaches, even once that has been forgotten. */
  wasHeld: false,
  get: (): string | null => sessionStorage.getItem(TOKEN),
  set(token: string): void {
    pastedToken.wasHeld = true;
    sessionStorage.setItem(TOKEN, token);
    document.documentElement.classList.add("has-token");
  },
  forget(): void {
    sessionStorage.removeItem(TOKEN);
    document.documentElement.classList.remove("has-token");
  },
};

/** `load-page.ts`, which can import nothing, reads the same item. */
const PROOF = "grammar-proof";

/** The half of a session that is not its cookie. All tabs share it, and no other origin can read it. */
export const sessionProof = {
  get: (): string | null => localStorage.getItem(PROOF),
  set: (proof: string): void => localStorage.setItem(PROOF, proof),
};

export const root = document.body.dataset.root ?? "";

export async function request(
  url: string,
  init: RequestInit & { headers?: Record<string, string> } = {},
): Promise<Response> {
  const token = pastedToken.get();
  const headers = {
    "content-type": "application/json",
    "x-session-proof": sessionProof.get() ?? "none",
    ...(token && { authorization: `Bearer ${token}` }),
  };
  const response = await fetch(url, { ...init, headers: { ...headers, ...init.headers } }).catch(() => {
    throw new Error("The server did not answer. What you typed is still here: try again.");
  });
  if (!token || response.status !== 401 || init.headers?.authorization) return response;
  pastedToken.forget();
  announce("Your token or invitation has expired or been revoked, so this tab has forgotten it.");
  // What was to be sent under the token is not sent under another name without a second press.
  return init.method ? response : request(url, init);
}

async function endSession(): Promise<void> {
  const response = await request(`${root}/api/session`, { method: "DELETE" });
  // A 401 means that it had ended already.
  if (!response.ok && response.status !== 401)
    throw new Error(`The server answered ${response.status}, and did not end the session. Try again.`);
  localStorage.removeItem(PROOF);
}

export async function signOut(): Promise<void> {
  if (pastedToken.get()) pastedToken.forget();
  else await endSession();
  // An invitation's page would take its token up again.
  if (new URLSearchParams(location.search).has("share")) location.assign(`${root}/a`);
  else location.reload();
}

/** One of the server's pages, as the holder of any pasted token sees it. */
export async function fetchPage(url: string): Promise<Document> {
  const response = await request(url);
  const text = await response.text();
  if (response.headers.get("content-type")?.includes("json")) throw new Error(JSON.parse(text).message);
  const page = new DOMParser().parseFromString(text, "text/html");
  if (!response.ok) throw new Error(page.querySelector("main p")?.textContent ?? response.statusText);
  return page;
}
