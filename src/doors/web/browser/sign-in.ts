import { showProblem } from "./problems.js";
import { request, root, sessionProof } from "./server.js";
import { takeWantedPage } from "./wanted-page.js";

export async function signIn(form: HTMLFormElement): Promise<void> {
  const key = String(new FormData(form).get("key")).trim();
  if (!/^[ -~]+$/.test(key))
    return showProblem(form, {
      message: "That is not an owner key or a token. Paste it whole.",
      field: "key",
    });
  const isToken = /^gt_[\w-]{43}$/.test(key);
  const headers: Record<string, string> = isToken
    ? { authorization: `Bearer ${key}` }
    : { "x-terminal-key": key };
  const answer = await (await request(`${root}/api/session`, { method: "POST", headers })).json();
  if (!answer.ok) {
    const fix = isToken ? "Ask the owner for a sign-in link." : "`grammar key` prints the right one.";
    return showProblem(form, { message: `${answer.message} ${fix}`, field: "key" });
  }
  sessionProof.set(answer.proof);
  location.reload();
}

export async function useLink(): Promise<void> {
  const answer = await (await request(location.href, { method: "POST" })).json();
  if (!answer.ok) throw new Error(`${answer.message} ${answer.fix}`);
  sessionProof.set(answer.proof);
  location.replace(takeWantedPage());
}

/** Whoever made a link may open it to see that it works. The cookie does not come with a link from another site, so this asks. */
export async function warnIfSignedIn(notice: HTMLElement): Promise<void> {
  if (sessionProof.get() === null) return;
  const { ok, id, name } = await (await request(`${root}/api/tokens/self`)).json();
  if (!ok) return;
  notice.textContent = `This browser is signed in as ${id === "owner" ? "the owner" : (name ?? id)}. Going on replaces that, and uses the link up.`;
  notice.hidden = false;
}
