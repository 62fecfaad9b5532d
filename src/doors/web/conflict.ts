// What an editor shows when someone else saved first. The server keeps nothing between requests, so each press works
// the merge out afresh from the form, and it is saved only if it comes out as it was shown.
import { html } from "hono/html";
import { GrammarError } from "../../kernel/errors.js";
import { hashJson } from "../../kernel/hash.js";
import { mergeParts, type Overlap } from "../../util/merge-lines.js";
import { counted } from "../../util/wording.js";
import { button } from "./forms.js";
import type { Content, Html } from "./layout.js";
import { lineChanges } from "./line-changes.js";
import type { Action, Fields } from "./page.js";
import { code } from "./parts.js";
import { differences, excerpt } from "./wording.js";

/** One field as the editor began with it, as it was typed, and as it is stored now. Its line ends are LF. */
export interface EditedText extends Overlap {
  label: string;
  /** It is one value, such as a tier, so it cannot hold both changes. */
  isValue?: boolean;
}

/** Ends an editor's action with the merge, until the person has seen it and chosen to save it. */
class Unresolved extends Error {
  constructor(readonly markup: Html) {
    super("The merge waits for its editor.");
  }
}

/** An overlap, with the name of its controls and the text that they choose. */
type Question = Overlap & Pick<EditedText, "label" | "isValue"> & { name: string; answer?: string };

/** Marking changed words is costly, so later overlaps are shown plain. */
const MOST_MARKED = 10;

const MOST_ATTEMPTS = 5;

/**
 * Makes an editor's action of a function that reads what is stored, calls `resolveConflict` if that has changed, and
 * writes. A change between its read and its write is one more conflict, so it then runs again.
 */
export const editorAction =
  (save: Action): Action =>
  async (context, fields) => {
    for (let attempt = 1; ; attempt++) {
      try {
        return await save(context, fields);
      } catch (error) {
        if (error instanceof Unresolved) return { show: error.markup };
        const isStale = error instanceof GrammarError && error.code === "STALE";
        if (!isStale || attempt === MOST_ATTEMPTS) throw error;
      }
    }
  };

/**
 * For use within `editorAction`. Gives the texts, in the order given, to save against the hash of `theirs`. The
 * editor's own fields are never changed, so leave the page once they are saved.
 */
export function resolveConflict(fields: Fields, edited: EditedText[]): string[] {
  const questions: Question[] = [];
  const texts = edited.map(({ label, isValue, base, mine, theirs }) => {
    const answered = (overlap: Overlap): string => {
      // Named by its text, so that a choice never passes to another overlap when either side moves on.
      const name = `overlap-${hashJson([label, overlap, questions.length]).slice(0, 12)}`;
      const answer = answerTo(fields, name, overlap);
      questions.push({ ...overlap, label, isValue, name, answer });
      return answer ?? "";
    };
    return mergeParts(base, mine, theirs)
      .map((part) => (typeof part === "string" ? part : answered(part)))
      .join("");
  });
  const isSettled = questions.every(({ answer }) => answer !== undefined);
  const choice = `merge-${hashJson([edited.map(({ theirs }) => theirs), texts]).slice(0, 16)}`;
  if (isSettled && fields.text("choice") === choice) return texts;

  const verdict =
    questions.length > 0
      ? `You both changed ${counted(questions.length, "place")}: choose what to keep there. The rest is merged.`
      : "Their change does not overlap yours, so the two are merged below.";
  const next = isSettled
    ? html`<h3>The result, with both your changes and theirs marked</h3>${edited.map((text, at) => resultOf(text, texts[at] ?? ""))}
<div class="row">${button("Save this result", { look: "primary", choice })}${questions.length > 0 && button("Update the result")}</div>`
    : html`<div class="row">${button("Show the result", { look: "primary" })}</div>`;
  throw new Unresolved(html`<p class="notice"><strong>Not saved: someone else changed this while you were editing.</strong> What you typed is still above. ${verdict}</p>
${questions.map((question, at) => questionOf(fields, question, at))}${next}`);
}

/** Lines that others follow must keep their end. */
const asLines = (text: string): string => (text === "" || text.endsWith("\n") ? text : `${text}\n`);

const bothOf = ({ mine, theirs }: Overlap): string => (mine === "" ? theirs : asLines(theirs) + mine);

function answerTo(fields: Fields, name: string, overlap: Overlap): string | undefined {
  const { base, mine, theirs } = overlap;
  const typed = fields.text(`${name}-text`);
  const edit = [base, mine, theirs].some((text) => text.endsWith("\n")) ? asLines(typed) : typed;
  return new Map(Object.entries({ mine, theirs, both: bothOf(overlap), edit })).get(fields.text(name));
}

function questionOf(fields: Fields, question: Question, index: number): Html {
  const { name, label, isValue, base, mine, theirs } = question;
  const option = (value: string, words: string): Html =>
    html`<label class="check"><input type="radio" name="${name}" value="${value}"${fields.text(name) === value && html` checked`}><span>${words}</span></label>`;
  const side = (text: string): Html =>
    index < MOST_MARKED ? differences(base.replace(/\n$/, ""), text.replace(/\n$/, "")) : excerpt(text);
  const typed = fields.has(`${name}-text`) ? fields.text(`${name}-text`) : bothOf(question);
  return html`<fieldset class="overlap"><legend>${index + 1}. ${label}</legend>
<div class="sides"><div>${option("mine", "Yours")}${side(mine)}</div><div>${option("theirs", "Theirs")}${side(theirs)}</div></div>${
    !isValue &&
    html`<div class="row">${option("both", "Both, theirs first")}${option("edit", "Write it myself")}</div>
<textarea name="${name}-text" class="source" spellcheck="false" aria-label="Your own text for place ${index + 1}">\n${typed}</textarea>`
  }</fieldset>`;
}

function resultOf({ label, isValue, base, mine, theirs }: EditedText, result: string): Content {
  if (mine === base && theirs === base) return false;
  return html`<div class="merged"><p class="quiet">${label}</p>${
    isValue
      ? differences(base, result)
      : html`${lineChanges(base, result)}<details><summary>The whole text</summary>${code(result)}</details>`
  }</div>`;
}
