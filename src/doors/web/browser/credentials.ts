import { announce } from "./dom.js";
import { refreshPage } from "./panels.js";
import { endSession, pastedToken, request, root } from "./server.js";

export async function useToken(form: HTMLFormElement): Promise<void> {
  const token = form.querySelector("input")?.value.trim() ?? "";
  if (!/^[!-~]+$/.test(token))
    throw new Error("That is not a token. Paste it whole, with nothing around it.");
  pastedToken.set(token);
  form.reset();
  await showAsTokenHolder();
  announce("This tab now uses your token.");
}

/** A page arrives without the pasted token, so it is asked for again with it. */
export async function showAsTokenHolder(): Promise<void> {
  const answer = await request(`${root}/api/tokens/self`);
  if (answer.status === 401) {
    pastedToken.forget();
    throw new Error((await answer.json()).message);
  }
  await refreshPage();
}

export async function signOut(): Promise<void> {
  if (pastedToken.get()) pastedToken.forget();
  else await endSession();
  location.reload();
}
