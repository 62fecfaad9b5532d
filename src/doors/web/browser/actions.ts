// The console's forms, which name an action on the server and apply the effect that it answers with.
import { decodeTextFile } from "../../../kernel/unicode.js";
import { announce, announceFailure, localiseTimes } from "./dom.js";
import { type Problem, partOf, showProblem } from "./forms.js";
import { refresh } from "./regions.js";
import { request, root } from "./server.js";

type Effect = Partial<Record<"notice" | "show" | "goto", string> & Record<"reset" | "refresh", boolean>> & {
  set?: Record<string, string>;
  problem?: Problem;
};

const NOTICE = "grammar-notice";

async function textOf(file: File): Promise<string> {
  const text = decodeTextFile(new Uint8Array(await file.arrayBuffer()));
  if (text === undefined) throw new Error(`${file.name} is damaged, or is not text. Save it as UTF-8.`);
  return text;
}

async function fieldsOf(
  form: HTMLFormElement,
  submitter?: HTMLElement | null,
): Promise<Record<string, string[]>> {
  const fields = new Map<string, string[]>();
  for (const [name, value] of new FormData(form, submitter))
    fields.set(name, [...(fields.get(name) ?? []), typeof value === "string" ? value : await textOf(value)]);
  return Object.fromEntries(fields);
}

async function perform(
  action: string | undefined,
  form: HTMLFormElement,
  submitter?: HTMLElement | null,
): Promise<Effect> {
  try {
    const response = await request(`${root}/console/actions/${action}`, {
      method: "POST",
      body: JSON.stringify(await fieldsOf(form, submitter)),
    });
    const answer = await response
      .json()
      .catch(() => ({ message: `The server answered ${response.status}.`, fix: "Try again." }));
    const fix = (response.status === 413 && form.dataset.ifTooLarge) || answer.fix;
    return answer.ok ? answer : { problem: { message: `${answer.message} ${fix}` } };
  } catch (error) {
    return { problem: { message: (error as Error).message } };
  }
}

/** The markup is the server's own, in which all of a user's text has been escaped. */
function fill(part: HTMLElement, markup = ""): void {
  part.innerHTML = markup;
  localiseTimes(part);
}

export async function sendAction(form: HTMLFormElement, submitter: HTMLElement | null): Promise<void> {
  const effect = await perform(form.dataset.action, form, submitter);
  showProblem(form, effect.problem);
  if (effect.problem) return partOf(form, "problem").scrollIntoView({ block: "nearest" });
  if (effect.goto) {
    if (effect.notice) sessionStorage.setItem(NOTICE, effect.notice);
    return location.assign(effect.goto);
  }
  if (effect.reset) {
    form.reset();
    partOf(form, "preview")?.replaceChildren();
  }
  for (const [name, value] of Object.entries(effect.set ?? {})) {
    const control = form.querySelector<HTMLInputElement>(`[name="${CSS.escape(name)}"]`);
    if (control) control.value = value;
  }
  delete form.dataset.edited;
  fill(partOf(form, "outcome"), effect.show);
  if (effect.show) partOf(form, "outcome").scrollIntoView({ block: "nearest" });
  if (effect.notice) announce(effect.notice);
  // Not awaited, so that the form can be sent again meanwhile.
  if (effect.refresh) refresh().catch(announceFailure);
}

let previews = 0;

export async function preview(form: HTMLFormElement): Promise<void> {
  const turn = ++previews;
  const { show, problem } = await perform(form.dataset.preview, form);
  if (turn !== previews) return;
  if (problem) partOf(form, "preview").textContent = problem.message;
  else fill(partOf(form, "preview"), show);
}

/** Shows the notice that an action on the previous page left for this one. */
export function announceCarriedNotice(): void {
  const notice = sessionStorage.getItem(NOTICE);
  sessionStorage.removeItem(NOTICE);
  if (notice) announce(notice);
}
