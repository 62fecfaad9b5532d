import { html } from "hono/html";
import { actionForm, button } from "../../../doors/web/forms.js";
import type { Html } from "../../../doors/web/layout.js";
import { badge, code, duration, receiptLink } from "../../../doors/web/parts.js";
import type { Action, PageContext } from "../../../doors/web/screen.js";
import { type Answer, errorOf } from "../../../kernel/answer.js";
import { GrammarError } from "../../../kernel/errors.js";
import { isJsonObject, type Json } from "../../../kernel/json.js";
import { isBinary } from "../../../kernel/media.js";
import { argumentFields, fieldNameOf, typedArguments } from "./argument-fields.js";
import { type FullRow, readRow } from "./row-frame.js";

const MOST_IMAGES = 12;

export function tryForm(context: PageContext, row: FullRow): Html {
  const { key, effect, enabled } = row;
  if (!enabled)
    return html`<p class="quiet">A disabled row cannot be called. <a href="${context.link(["directory", key, "edit"])}">Enable it</a> first.</p>`;
  const confirm = effect === "destructive" ? "This is destructive. Run it?" : undefined;
  return actionForm({
    id: "try",
    action: "row-try",
    fixed: { key, effect },
    fields: argumentFields(row),
    buttons: [button("Run", { look: "primary", confirm }), button("Show the request", { choice: "shape" })],
  });
}

export const tryRow: Action = async (context, fields) => {
  const { key, effect, input_schema } = await readRow(context, fields.text("key"));
  if (effect !== fields.text("effect"))
    throw new GrammarError("STALE", `The effect of ${key} is now ${effect}.`, "Reload the page to run it.");
  const shape = fields.text("choice") === "shape";
  const answer = await context.dispatch({ key, args: typedArguments(input_schema, fields), shape });
  if (!answer.ok && !answer.ran && typeof answer.argument === "string") {
    const { code, message } = errorOf(answer);
    throw new GrammarError(code, message, "Nothing was run.", { argument: fieldNameOf(answer.argument) });
  }
  return { show: outcome(context, answer) };
};

function outcome(context: PageContext, answer: Answer): Html {
  const receipt = answer.receipt && receiptLink(context, answer.receipt);
  if (answer.ok) {
    const images: Html[] = [];
    const rest = withoutImages(answer.result, images);
    const state = answer.ran
      ? html`${badge("ok")}<span class="quiet">${duration(answer.ms)}</span>`
      : badge("not run");
    return html`<p class="row">${state}${receipt}</p>${images}${code(rest)}`;
  }
  const { ok: _ok, receipt: _receipt, key: _key, ms: _ms, ran, error, message, fix, ...details } = answer;
  return html`<p class="row">${badge(error, "bad")}${!ran && badge("not run")}${receipt}</p><p>${message} ${fix}</p>${Object.keys(details).length > 0 && code(details)}`;
}

/** Moves a result's images to `images`, and leaves a note where each was. */
function withoutImages(value: Json, images: Html[]): Json {
  if (isBinary(value) && /^image\/[\w.+-]+$/.test(value.mime_type) && images.length < MOST_IMAGES) {
    const alt = `Image ${images.length + 1} of the result`;
    images.push(html`<img alt="${alt}" src="data:${value.mime_type};base64,${value.base64}">`);
    return { ...value, base64: `(image ${images.length}, shown above)` };
  }
  if (Array.isArray(value)) return value.map((item) => withoutImages(item, images));
  if (!isJsonObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([name, item]) => [name, item && withoutImages(item, images)]),
  );
}
