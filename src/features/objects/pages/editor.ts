import { html } from "hono/html";
import { requireAgreement } from "../../../doors/web/agreement.js";
import { editorAction, resolveConflict } from "../../../doors/web/conflict.js";
import { actionForm, button, input, textArea } from "../../../doors/web/forms.js";
import { restoreLineEnds } from "../../../doors/web/line-ends.js";
import type { Action, Fields, PageContext, Screen } from "../../../doors/web/page.js";
import { reword } from "../../../doors/web/problems.js";
import { namesOf } from "../../../doors/web/row-views.js";
import { NEW } from "../../../kernel/compare-and-swap.js";
import { GrammarError } from "../../../kernel/errors.js";
import { parseStored, stringifyJson } from "../../../kernel/json.js";
import { SERVER } from "../../../kernel/rows/row.js";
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
    fixed: { current_hash: NEW, is_new: "true" },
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
    fixed,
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
      html`<span class="quiet">It can be restored.</span>`,
    ],
  });
  return objectScreen(
    context,
    current?.path ?? path,
    "edit",
    [claimNotices(current), html`<div class="card">${editor}</div>`, current && deletion],
    current?.content.length,
  );
}

/** An object's text as a text area holds it. A row is stored as one line, which could be neither read nor merged. */
function editable(object: ObjectText | undefined): string {
  if (!object) return "";
  return object.path.startsWith("row:")
    ? stringifyJson(parseStored(object.content), 2)
    : toLf(object.content);
}

/** Without it, all that differs is one overlap. */
async function textBegunWith(context: PageContext, path: string, hash: string): Promise<string> {
  const found = await context.read("OBJECT_READ", { path, hash }).catch((error: unknown) => {
    if (error instanceof GrammarError && ["not_found", "scope_mismatch"].includes(error.code))
      return undefined;
    throw error;
  });
  return editable(found);
}

export const saveObject = editorAction(async (context, fields) => {
  const [path, seen, mine] = [fields.text("path"), fields.text("current_hash"), fields.text("content")];
  const stored = await findObject(context, path);
  if (!stored && seen !== NEW && fields.text("choice") !== "recreate")
    return {
      show: html`<p class="notice"><strong>Not saved: it was deleted while you were editing.</strong> What you typed is still above.</p>
<div class="row">${button("Create it again", { choice: "recreate" })}</div>`,
    };
  // A new object must not be merged into one that happens to have its path.
  const replaced = fields.has("is_new") ? undefined : stored;
  const texts =
    replaced && replaced.current_hash !== seen
      ? resolveConflict(fields, [
          {
            label: "Content",
            base: await textBegunWith(context, path, seen),
            mine,
            theirs: editable(replaced),
          },
        ])
      : [mine];
  const saved = await context
    .call("OBJECT_MUTATE", {
      path,
      current_hash: replaced?.current_hash ?? NEW,
      content: restoreLineEnds(replaced?.content ?? "", texts.join("")),
    })
    .catch(
      reword({ exists: { field: "path", message: "An object has this path already. Choose another." } }),
    );
  return {
    goto: objectAddress(context, "content", saved.path),
    notice: `Saved as version ${saved.version}.`,
  };
});

/** A row belongs to whoever last wrote it, so restoring a token's row gives it the owner's authority. */
async function askAboutAdopting(
  context: PageContext,
  fields: Fields,
  path: string,
  version: string,
): Promise<void> {
  const cursor = String(Number(version) + 1);
  const actor = (await context.read("OBJECT_HISTORY", { path, cursor, limit: 1 })).versions[0]?.actor;
  if (!actor || [context.actor, SERVER].includes(actor)) return;
  const nameOf = await namesOf(context, [actor]);
  requireAgreement(fields, {
    question: "Restore it as your own row?",
    detail: "It will run on your authority, and go on working when that token has died. Read it first.",
    items: [{ id: actor, label: html`The token <bdi>${nameOf(actor)}</bdi> wrote this version.` }],
    agree: "Restore it as mine",
    danger: true,
  });
}

/** Writes an old version back, in place of the one that its page showed as the latest. */
export const restoreObject: Action = async (context, fields) => {
  const version = fields.text("version");
  const { path, content } = await context.read("OBJECT_READ", { path: fields.text("path"), version });
  if (path.startsWith("row:")) await askAboutAdopting(context, fields, path, version);
  await context
    .call("OBJECT_MUTATE", { path, current_hash: fields.text("current_hash"), content })
    .catch((error: unknown) => {
      if (!(error instanceof GrammarError && ["exists", "not_found"].includes(error.code))) throw error;
      throw new GrammarError("STALE", `${path} was written or deleted after this page showed it.`, "");
    });
  const goto = path.startsWith("row:")
    ? context.link(["directory", path.slice("row:".length)])
    : objectAddress(context, "content", path);
  return { goto, notice: `Version ${version} is restored.` };
};

export const deleteObject: Action = async (context, fields) => {
  const path = fields.text("path");
  await context.call("OBJECT_DELETE", { path, current_hash: fields.text("current_hash") });
  return { goto: objectAddress(context, "history", path), notice: "Deleted. Its history stays." };
};
