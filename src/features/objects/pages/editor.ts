import { html } from "hono/html";
import { resolveConflict } from "../../../doors/web/conflict.js";
import { actionForm, button, input, textArea } from "../../../doors/web/forms.js";
import { restoreLineEnds } from "../../../doors/web/line-ends.js";
import type { Action, PageContext, Screen } from "../../../doors/web/page.js";
import { NEW } from "../../../kernel/compare-and-swap.js";
import { GrammarError } from "../../../kernel/errors.js";
import { parseStored, stringifyJson } from "../../../kernel/json.js";
import { toLf } from "../../../util/lines.js";
import { claimNotices, findObject, type ObjectText, objectAddress, objectScreen } from "./object.js";

export async function newObjectScreen(context: PageContext): Promise<Screen> {
  const path = input("path", "Path", {
    required: true,
    placeholder: "db:notes/plan.md",
    hint: "Start it with db: for a stored object, or file: for a file in the workspace.",
  });
  const form = actionForm({
    id: "editor",
    action: "object-save",
    fixed: { current_hash: NEW },
    fields: [path, textArea("content", "Content", { source: true })],
    buttons: button("Create", { look: "primary" }),
  });
  return {
    title: "New object",
    trail: [["Objects", context.link("objects")]],
    main: html`<div class="card">${form}</div>`,
  };
}

export async function editScreen(context: PageContext): Promise<Screen> {
  const [path = "", version] = ["path", "version"].map(context.query);
  const current = await findObject(context, path);
  const draft = version ? await context.read("OBJECT_READ", { path, version }) : current;
  if (draft?.content.includes("\0"))
    throw new GrammarError(
      "invalid",
      `${path} holds NUL characters, which a browser would change.`,
      "Use OBJECT_PATCH.",
    );
  const fixed = { path, current_hash: current?.current_hash ?? NEW };
  const editor = actionForm({
    id: "editor",
    action: "object-save",
    fixed: { ...fixed, base: editable(current) },
    fields: textArea("content", version ? `Content, from version ${version}` : "Content", {
      source: true,
      value: editable(draft),
    }),
    buttons: button("Save", { look: "primary" }),
  });
  const deletion = actionForm({
    id: "delete",
    action: "object-delete",
    fixed,
    buttons: [
      button("Delete", { look: "danger", confirm: "Delete this object?" }),
      html`<span class="quiet">Its history stays.</span>`,
    ],
  });
  return objectScreen(context, current?.path ?? path, "edit", [
    claimNotices(current),
    html`<div class="card">${editor}</div>`,
    current && deletion,
  ]);
}

/** An object's text as a text area holds it. A row is stored as one line, which could be neither read nor merged. */
function editable(object: ObjectText | undefined): string {
  if (!object) return "";
  return object.path.startsWith("row:")
    ? stringifyJson(parseStored(object.content), 2)
    : toLf(object.content);
}

export const saveObject: Action = async (context, fields) => {
  const [path, seen, mine] = [fields.text("path"), fields.text("current_hash"), fields.text("content")];
  const stored = await findObject(context, path);
  if (!stored && seen !== NEW && fields.text("choice") !== "recreate")
    return {
      show: html`<p class="notice"><strong>Not saved: it was deleted while you were editing.</strong> What you typed is still above.</p>
<div class="row">${button("Create it again", { choice: "recreate" })}</div>`,
    };
  // The form for a new object has no base, and must not be merged into one that happens to have its path.
  const replaced = fields.has("base") ? stored : undefined;
  const { texts, show } =
    replaced && replaced.current_hash !== seen
      ? resolveConflict(fields, [
          { label: "Content", base: fields.text("base"), mine, theirs: editable(replaced) },
        ])
      : { texts: [mine], show: undefined };
  if (!texts) return { show };
  try {
    const saved = await context.call("OBJECT_MUTATE", {
      path,
      current_hash: replaced?.current_hash ?? NEW,
      content: restoreLineEnds(replaced?.content ?? "", texts.join("")),
    });
    return {
      goto: objectAddress(context, "content", saved.path),
      notice: `Saved as version ${saved.version}.`,
    };
  } catch (error) {
    // It changed again just now, which is one more conflict.
    if (error instanceof GrammarError && error.code === "STALE") return saveObject(context, fields);
    throw error;
  }
};

export const deleteObject: Action = async (context, fields) => {
  const path = fields.text("path");
  await context.call("OBJECT_DELETE", { path, current_hash: fields.text("current_hash") });
  return { goto: objectAddress(context, "history", path), notice: "Deleted. Its history stays." };
};
