// Puts a refusal at its field, under that field's label.
import { element, idOf, partOf } from "./dom.js";

export type Problem = { message: string; followsLabel?: boolean; field?: string; line?: number };
type Control = HTMLInputElement | HTMLTextAreaElement;

const controlOf = (form: HTMLFormElement, name: string): Control | null =>
  form.querySelector(`[name="${CSS.escape(name)}"]:not([type=hidden], button)`);

function labelOf(control: Control): string {
  const words =
    control.closest(".field")?.firstElementChild ?? control.closest("fieldset")?.querySelector("legend");
  return (words ?? control.labels?.[0])?.textContent?.replace(/ \(optional\)$/, "").trim() ?? "";
}

/** A row names another argument as the API does, and the form has a label for it. Quoted text is the user's own. */
function inWordsOf(form: HTMLFormElement, message: string): string {
  return message.replace(/"(?:[^"\\]|\\.)*"|\b[a-z]+(?:_[a-z]+)+\b/g, (word) => {
    const control = controlOf(form, word);
    return control ? `“${labelOf(control)}”` : word;
  });
}

export function wordsOf(form: HTMLFormElement, { message, followsLabel, field = "" }: Problem): string {
  const control = controlOf(form, field);
  const subject = control ? `“${labelOf(control)}” ` : "Something in this form ";
  return (followsLabel ? subject : "") + inWordsOf(form, message);
}

export function clearMark(control: Element): void {
  if (!control.ariaInvalid) return;
  document.getElementById(control.getAttribute("aria-describedby") ?? "")?.remove();
  for (const name of ["aria-invalid", "aria-describedby", "aria-label"]) control.removeAttribute(name);
}

export function showProblem(form: HTMLFormElement, problem?: Problem): void {
  form.querySelectorAll("[aria-invalid]").forEach(clearMark);
  const control = controlOf(form, problem?.field ?? "");
  if (control) unfold(control);
  const words = problem ? wordsOf(form, problem) : "";
  const isAtField = control?.checkVisibility();
  partOf(form, "problem").textContent = isAtField ? "" : words;
  if (control && isAtField) mark(control, words, problem?.line);
  else if (problem) partOf(form, "problem").scrollIntoView({ block: "nearest" });
}

export function unfold(inner: Element): void {
  for (let fold = inner.closest("details"); fold; fold = fold.parentElement?.closest("details") ?? null)
    fold.open = true;
}

function mark(control: Control, words: string, line?: number): void {
  const note = element(
    "span",
    { className: "problem", id: `${idOf(control.form)}-problem`, role: "alert" },
    words,
  );
  note.dataset.keep = "";
  if (control.closest(".field")) {
    // The note is inside the label, and must not become part of the control's name.
    control.ariaLabel = labelOf(control);
    control.after(note);
  } else (control.closest("fieldset:has([type=radio]), label") ?? control).after(note);
  control.ariaInvalid = "true";
  control.setAttribute("aria-describedby", note.id);
  control.focus();
  note.scrollIntoView({ block: "nearest" });
  if (!(control instanceof HTMLTextAreaElement && line)) return;
  const lines = control.value.split("\n");
  const end = lines.slice(0, line).join("\n").length;
  control.setSelectionRange(end - (lines[line - 1]?.length ?? 0), end);
}

/** A notice at the top of the page, for typed text that has no field any more. */
export function showLeftOver(reason: string, texts: string[]): void {
  const dismiss = element("button", { type: "button" }, "Dismiss");
  const notice = element(
    "div",
    { className: "remains", role: "alert" },
    element("p", {}, reason),
    ...(texts.length > 0 ? [element("p", {}, "You had typed:")] : []),
    ...texts.map((text) => element("pre", { tabIndex: 0 }, text)),
    dismiss,
  );
  notice.dataset.keep = "";
  dismiss.addEventListener("click", () => notice.remove());
  document.querySelector("main")?.prepend(notice);
  notice.scrollIntoView({ block: "nearest" });
}
