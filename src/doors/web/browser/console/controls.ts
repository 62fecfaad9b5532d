import { endSession, request, root, sessionProof } from "../server.js";
import { showProblem } from "./actions.js";
import { refresh } from "./regions.js";

export async function applyFilters(form: HTMLFormElement): Promise<void> {
  const address = new URL(form.action);
  for (const [name, value] of new FormData(form))
    if (value !== "") address.searchParams.append(name, String(value));
  history.replaceState(null, "", address);
  await refresh();
}

/** Gives true on the second press. The question is withdrawn when the button loses the focus. */
export function isConfirmed(button: HTMLElement): boolean {
  const { confirm, asking } = button.dataset;
  if (!confirm) return true;
  const withdraw = (): void => {
    button.textContent = button.dataset.asking ?? button.textContent;
    delete button.dataset.asking;
  };
  if (asking) withdraw();
  else {
    button.dataset.asking = button.textContent ?? "";
    button.textContent = confirm;
    button.focus();
    button.addEventListener("blur", withdraw, { once: true });
  }
  return Boolean(asking);
}

/** Ticks every box of the name in `data-all`. */
export function tickAll(box: HTMLInputElement): void {
  for (const other of document.getElementsByName(box.dataset.all ?? ""))
    (other as HTMLInputElement).checked = box.checked;
}

export async function signIn(form: HTMLFormElement): Promise<void> {
  const key = String(new FormData(form).get("key")).trim();
  if (!/^[ -~]+$/.test(key))
    return showProblem(form, { message: "That is not an owner key. Paste it whole.", field: "key" });
  const answer = await (
    await request(`${root}/api/session`, { method: "POST", headers: { "x-terminal-key": key } })
  ).json();
  if (!answer.ok)
    return showProblem(form, {
      message: `${answer.message} \`grammar key\` prints the right one.`,
      field: "key",
    });
  sessionProof.set(answer.proof);
  location.reload();
}

export async function signOut(): Promise<void> {
  await endSession();
  location.reload();
}
