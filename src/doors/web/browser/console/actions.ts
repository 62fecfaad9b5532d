import { announce } from "../dom.js";
import { request, root } from "../server.js";
import { refresh } from "./regions.js";
import { localiseTimes } from "./times.js";

type Problem = { message: string; field?: string; line?: number };
type Effect = Partial<Record<"notice" | "show" | "goto", string> & Record<"reset" | "refresh", boolean>> & {
  set?: Record<string, string>;
  problem?: Problem;
};

const NOTICE = "grammar-notice";

/** Windows tools save UTF-16, with a mark. */
async function textOf(file: File): Promise<string> {
  const bytes = new Uint8Array(await file.arrayBuffer());
  const encoding = { "255,254": "utf-16le", "254,255": "utf-16be" }[bytes.subarray(0, 2).join()];
  return new TextDecoder(encoding).decode(bytes);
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
  fields: Record<string, string[]>,
  ifTooLarge?: string,
): Promise<Effect> {
  try {
    const response = await request(`${root}/console/actions/${action}`, {
      method: "POST",
      body: JSON.stringify(fields),
    });
    const answer = await response
      .json()
      .catch(() => ({ message: `The server answered ${response.status}.`, fix: "Try again." }));
    const fix = (response.status === 413 && ifTooLarge) || answer.fix;
    return answer.ok ? answer : { problem: { message: `${answer.message} ${fix}` } };
  } catch (error) {
    return { problem: { message: (error as Error).message } };
  }
}

const partOf = (form: HTMLFormElement, name: string): HTMLElement =>
  form.querySelector(`:scope > .${name}`) as HTMLElement;

/** The markup is the server's own, in which all of a user's text has been escaped. */
function fill(part: HTMLElement, markup = ""): void {
  part.innerHTML = markup;
  localiseTimes(part);
}

export function showProblem(form: HTMLFormElement, problem?: Problem): void {
  for (const marked of form.querySelectorAll("[aria-invalid]")) marked.ariaInvalid = null;
  partOf(form, "problem").textContent = problem?.message ?? "";
  const control =
    problem?.field &&
    form.querySelector<HTMLInputElement | HTMLTextAreaElement>(
      `[name="${CSS.escape(problem.field)}"]:not([type=hidden])`,
    );
  if (!control) return;
  control.ariaInvalid = "true";
  control.closest("details")?.setAttribute("open", "");
  control.focus();
  if (!(control instanceof HTMLTextAreaElement && problem.line)) return;
  const lines = control.value.split("\n");
  const end = lines.slice(0, problem.line).join("\n").length;
  control.setSelectionRange(end - (lines[problem.line - 1]?.length ?? 0), end);
}

export async function submit(form: HTMLFormElement, submitter: HTMLElement | null): Promise<void> {
  if (form.ariaBusy === "true") return;
  form.ariaBusy = "true";
  const effect = await fieldsOf(form, submitter)
    .then((fields) => perform(form.dataset.action, fields, form.dataset.ifTooLarge))
    .finally(() => (form.ariaBusy = null));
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
  if (effect.refresh) await refresh();
}

let previews = 0;

export async function preview(form: HTMLFormElement): Promise<void> {
  const turn = ++previews;
  const { show, problem } = await perform(form.dataset.preview, await fieldsOf(form));
  if (turn !== previews) return;
  if (problem) partOf(form, "preview").textContent = problem.message;
  else fill(partOf(form, "preview"), show);
}

/** One that an action left for the page that it led to. */
export function announceCarriedNotice(): void {
  const notice = sessionStorage.getItem(NOTICE);
  sessionStorage.removeItem(NOTICE);
  if (notice) announce(notice);
}
