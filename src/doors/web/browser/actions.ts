// Sends a form to the action that it names, and applies the effect that this answers with.
import { decodeTextFile } from "../../../kernel/unicode.js";
import { announce, announceFailure, element, fill, partOf } from "./dom.js";
import { keepDraft, newKey, withdrawNotice } from "./drafts.js";
import { written } from "./morph.js";
import { type Problem, showProblem, wordsOf } from "./problems.js";
import { ask } from "./question.js";
import { refresh } from "./refresh.js";
import { request, root } from "./server.js";

export type Effect = Partial<
  Record<"notice" | "offer" | "show" | "goto" | "question", string> &
    Record<"reset" | "refresh" | "repeatable" | "wrote" | "unsettled", boolean>
> & { set?: Record<string, string>; problem?: Problem; agreed?: string[] };

type Fields = Record<string, string[]>;
type Listener = (form: HTMLFormElement, effect: Effect) => unknown;

const NOTICE = "grammar-notice";
const UNSETTLED =
  "No answer came, so this may or may not have been done. What you typed is still here, and it is safe to send it again: it will not be done twice.";

const listeners: Listener[] = [];

/** Awaited after each answer has been applied, and before the form can be sent again. */
export const afterAction = (listener: Listener): void => void listeners.push(listener);

async function textOf(file: File): Promise<string> {
  const text = decodeTextFile(new Uint8Array(await file.arrayBuffer()));
  if (text === undefined) throw new Error(`${file.name} is damaged, or is not text. Save it as UTF-8.`);
  return text;
}

async function fieldsOf(data: FormData): Promise<Fields> {
  const fields = new Map<string, string[]>();
  for (const [name, value] of data)
    fields.set(name, [...(fields.get(name) ?? []), typeof value === "string" ? value : await textOf(value)]);
  return Object.fromEntries(fields);
}

/** What a form holds, as one text to compare. */
const stateOf = (data: FormData, names?: string[]): string =>
  JSON.stringify(
    [...data].filter(([name]) => !names || names.includes(name)),
    (_, value) => (value instanceof File ? value.name : value),
  );

export async function perform(
  form: HTMLFormElement,
  action = "",
  fields: Fields,
  key?: string,
): Promise<Effect> {
  const answer = await request(`${root}/console/actions/${action}`, {
    method: "POST",
    body: JSON.stringify(fields),
    headers: key ? { "idempotency-key": key } : {},
  })
    .then((response) => response.json())
    .catch(() => undefined);
  if (answer?.ok) return answer;
  if (!answer?.message || answer.ran || answer.error === "internal") return { unsettled: true };
  // It was turned away at the door, which says nothing of an earlier sending.
  const message =
    answer.error === "too_large"
      ? `That is more than can be sent at once. ${form.dataset.ifTooLarge ?? "Use less."}`
      : `${answer.message}${/Authorization|x-terminal-key/.test(answer.fix) ? "" : ` ${answer.fix}`}`;
  return { problem: { message }, unsettled: true };
}

/** What each form last saved. It is not sent again by its own button. */
const saved = new WeakMap<HTMLFormElement, string>();

document.addEventListener("input", ({ target }) =>
  saved.delete((target as HTMLInputElement).form as HTMLFormElement),
);

export async function sendAction(form: HTMLFormElement, submitter: HTMLElement | null): Promise<void> {
  const [before, pressed] = [new FormData(form), new FormData(form, submitter)];
  if (saved.get(form) === stateOf(pressed)) return offerRepeat(form, submitter);
  const fields = await fieldsOf(pressed);
  const isRetry = "key" in form.dataset;
  form.dataset.key ??= newKey();
  keepDraft(form);
  const { action, key } = form.dataset;
  let effect = await perform(form, action, fields, key);
  while (effect.question) {
    const { question, agreed = [] } = effect;
    if (!(await ask(question))) {
      delete form.dataset.key;
      return void keepDraft(form);
    }
    effect = await perform(form, action, { ...fields, agreed }, key);
  }
  if (effect.unsettled && (isRetry || !effect.problem)) effect.problem ??= { message: UNSETTLED };
  else delete form.dataset.key;
  const isTyping = stateOf(new FormData(form)) !== stateOf(before);
  if (effect.wrote && !effect.repeatable) saved.set(form, stateOf(pressed));
  else saved.delete(form);
  if (effect.wrote) written.set(form, pressed);
  else written.delete(form);
  await apply(form, isTyping ? sparingTyping(form, effect, before) : effect, isTyping);
}

function offerRepeat(form: HTMLFormElement, submitter: HTMLElement | null): void {
  showProblem(form, { message: "That has been sent already. " });
  const onclick = ({ detail }: MouseEvent): void => {
    if (detail > 1) return;
    saved.delete(form);
    showProblem(form);
    sendAgain(form, submitter);
  };
  partOf(form, "problem").append(element("button", { type: "button", onclick }, "Send it again"));
}

/** Its button has just been confirmed, if it asks. */
function sendAgain(form: HTMLFormElement, submitter: HTMLElement | null): void {
  if (submitter?.dataset.confirm) submitter.dataset.asking = submitter.textContent ?? "";
  form.requestSubmit(submitter);
}

/** Only what was sent is saved, so an answer must not take away what has been typed since. */
function sparingTyping(form: HTMLFormElement, effect: Effect, before: FormData): Effect {
  const now = new FormData(form);
  const all = Object.entries(effect.set ?? {});
  const untouched = all.filter(([name]) => stateOf(now, [name]) === stateOf(before, [name]));
  // A merged text goes with its hash, or the hash alone would let the next save overwrite.
  if (untouched.length < all.length && !effect.wrote)
    return {
      problem: { message: "You typed while that was on its way, so nothing was changed. Press again." },
    };
  const spared = { ...effect, reset: false, set: Object.fromEntries(untouched) };
  if (!effect.goto) return spared;
  const notice = `${effect.notice ?? "Done."} What you typed since is not saved yet.`;
  const offer = element("a", { href: effect.goto }, "Go on").outerHTML;
  return { ...spared, goto: undefined, refresh: true, notice, offer };
}

async function apply(form: HTMLFormElement, effect: Effect, isTyping: boolean): Promise<void> {
  const { problem, goto, notice, offer, show } = effect;
  const sent = saved.get(form);
  showProblem(form, problem);
  if (!problem && !isTyping && (effect.wrote || effect.reset || goto)) delete form.dataset.edited;
  withdrawNotice(form);
  if (goto) {
    keepDraft(form);
    if (notice) sessionStorage.setItem(NOTICE, JSON.stringify([notice, offer]));
    return leaveFor(goto);
  }
  if (effect.reset) {
    form.reset();
    partOf(form, "preview")?.replaceChildren();
  }
  for (const [name, value] of Object.entries(effect.set ?? {})) {
    const control = form.querySelector<HTMLInputElement>(`[name="${CSS.escape(name)}"]`);
    if (control) control.value = value;
  }
  keepDraft(form);
  if (show || !problem) fill(partOf(form, "outcome"), show);
  if (show) partOf(form, "outcome").scrollIntoView({ block: "nearest" });
  if (notice) announce(notice, offer);
  for (const listener of listeners) await listener(form, effect);
  if (!effect.refresh) return;
  // Not awaited, so that the form can be sent again meanwhile.
  refresh({ sent: form }).then(() => {
    // Its guards may have moved.
    if (form.isConnected) keepDraft(form);
    // A lone button that the new page still offers is there to be pressed.
    const hasFields = form.querySelector("input:not([type=hidden]), textarea, select");
    if (!hasFields && !problem && saved.get(form) === sent) saved.delete(form);
  }, announceFailure);
}

/** Resolves only if the person comes back to this very page, so the form stays busy while the next one loads. */
async function leaveFor(address: string): Promise<void> {
  const target = new URL(address, location.href);
  const isHere = target.hash !== "" && target.href.split("#")[0] === location.href.split("#")[0];
  location.assign(target);
  // A browser would only scroll, and show the page as it was before the action.
  if (isHere) location.reload();
  await new Promise((resolve) => addEventListener("pageshow", resolve, { once: true }));
}

let previews = 0;

export async function preview(form: HTMLFormElement): Promise<void> {
  const turn = ++previews;
  const { show, problem, unsettled } = await perform(
    form,
    form.dataset.preview,
    await fieldsOf(new FormData(form)),
  );
  if (turn !== previews) return;
  if (problem) partOf(form, "preview").textContent = wordsOf(form, problem);
  else if (unsettled) partOf(form, "preview").textContent = "The server did not answer.";
  else fill(partOf(form, "preview"), show);
}

/** Shows the notice that an action on the previous page left for this one. */
export function announceCarriedNotice(): void {
  const carried = sessionStorage.getItem(NOTICE);
  sessionStorage.removeItem(NOTICE);
  if (!carried) return;
  const [notice, offer] = JSON.parse(carried);
  announce(notice, offer ?? undefined);
}
