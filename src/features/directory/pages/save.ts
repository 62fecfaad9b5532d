import { html } from "hono/html";
import { button } from "../../../doors/web/forms.js";
import type { Html } from "../../../doors/web/layout.js";
import type { Action } from "../../../doors/web/screen.js";
import { differences } from "../../../doors/web/wording.js";
import { GrammarError } from "../../../kernel/errors.js";
import { stringifyJson } from "../../../kernel/json.js";
import type { RowDefinition } from "../../../kernel/row.js";
import {
  changedNames,
  changesBetween,
  merge,
  type Seen,
  seenIn,
  seenOf,
  type Texts,
  textsOf,
  typedTexts,
} from "./draft.js";
import type { FullRow } from "./row-frame.js";

type Written = FullRow & { written: string; warnings: string[] };

export const createRow: Action = async (context, fields) => {
  const blank = textsOf({});
  const { key, warnings } = await context
    .callUntyped<Written>("DIR_PUT", {
      key: fields.text("key"),
      ...changesBetween(blank, typedTexts(fields, blank)),
    })
    .catch(inPlace);
  return { notice: [`${key} was created.`, ...warnings].join(" "), goto: context.link(["directory", key]) };
};

/** After STALE, the owner's choice is saved against the change that was shown, and no later one. */
export const saveRow: Action = async (context, fields) => {
  const base = seenIn(fields, "base");
  const mine = typedTexts(fields, base.texts);
  const choice = fields.text("choice");
  const against = choice ? seenIn(fields, "theirs") : base;
  const { merged, overlaps } = merge(base.texts, mine, against.texts);
  if (choice === "merge" && overlaps.length > 0) return { show: conflict(base.texts, mine, against) };
  try {
    const row = await context.callUntyped<Written>("DIR_PATCH", {
      key: fields.text("key"),
      expected_hash: against.hash,
      ...changesBetween(against.texts, choice === "merge" ? merged : mine),
    });
    const saved = seenOf(row, row.hash);
    return {
      notice: row.written === "unchanged" ? "Nothing had changed." : "Saved.",
      set: { ...saved.texts, base: stringifyJson(saved) },
      show: row.warnings.map((warning) => html`<p class="notice">${warning}</p>`),
      refresh: true,
    };
  } catch (error) {
    if (!(error instanceof GrammarError && error.code === "STALE")) return inPlace(error);
    const { row, current_hash } = error.details;
    return { show: conflict(base.texts, mine, seenOf(row as RowDefinition, String(current_hash))) };
  }
};

export const deleteRow: Action = async (context, fields) => {
  const key = fields.text("key");
  await context
    .callUntyped("DIR_DELETE", { key, expected_hash: fields.text("hash") })
    .catch((error: unknown) => {
      if (!(error instanceof GrammarError && error.code === "STALE")) throw error;
      throw new GrammarError(
        "STALE",
        error.message,
        "Reload the page to see the change before you delete it.",
      );
    });
  return { notice: `${key} was deleted.`, goto: context.link("directory") };
};

export const fieldDifferences = (before: Texts, after: Texts): Html[] =>
  changedNames(before, after).map(
    (name) => html`<div><p class="quiet">${name}</p>${differences(before[name], after[name])}</div>`,
  );

function conflict(base: Texts, mine: Texts, theirs: Seen): Html {
  const { overlaps } = merge(base, mine, theirs.texts);
  const verdict =
    overlaps.length > 0
      ? `You both changed the same part of ${overlaps.join(" and ")}, so the two cannot be merged.`
      : "It does not overlap yours, so a merge keeps both.";
  return html`<p class="notice"><strong>Not saved: the row changed while you were editing.</strong> What you typed is still above. ${verdict}</p>
<h3>The other change</h3>${fieldDifferences(base, theirs.texts)}
<input type="hidden" name="theirs" value="${stringifyJson(theirs)}">
<div class="row">${overlaps.length === 0 && button("Save the merge", { look: "primary", choice: "merge" })}${button(
    "Save mine over it",
    { look: "danger", choice: "overwrite", confirm: "Undo the other change?" },
  )}</div>`;
}

/** Points a refusal that names no field at the one that it is about. */
function inPlace(error: unknown): never {
  if (!(error instanceof GrammarError) || error.details.field || error.details.argument) throw error;
  if (error.code === "exists")
    throw new GrammarError("exists", error.message, "Choose another key.", { field: "key" });
  const isContent = error.details.line !== undefined || /\b(?:WHAT|ARGS|TESTS)\b/.test(error.message);
  const field = isContent ? "content" : /\b(?:key|target|auth)\b/.exec(error.message)?.[0];
  throw field ? error.withDetails({ field }) : error;
}
