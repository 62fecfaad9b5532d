import { html } from "hono/html";
import { actionForm, button, input, textArea } from "../../../doors/web/forms.js";
import type { Html } from "../../../doors/web/layout.js";
import type { Action, Effect, PageContext, Screen } from "../../../doors/web/screen.js";
import { NEW } from "../../../kernel/compare-and-swap.js";
import { GrammarError } from "../../../kernel/errors.js";
import { lineChanges } from "./line-changes.js";
import { withLineEndsOf } from "./line-ends.js";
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
  const draft = version ? await context.readUntyped<ObjectText>("OBJECT_READ", { path, version }) : current;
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
      value: draft?.content,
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

export const saveObject: Action = async (context, fields) => {
  const [path, choice] = [fields.text("path"), fields.text("choice")];
  const current_hash = fields.text(choice === "overwrite" ? "their_hash" : "current_hash");
  const stored = await findObject(context, path);
  const content = withLineEndsOf(stored?.content ?? "", fields.text("content"));
  try {
    const saved = await context.callUntyped<{ path: string; version: number }>("OBJECT_MUTATE", {
      path,
      current_hash,
      content,
    });
    return {
      goto: objectAddress(context, "content", saved.path),
      notice: `Saved as version ${saved.version}.`,
    };
  } catch (error) {
    if (!(error instanceof GrammarError)) throw error;
    if (error.code === "STALE") return conflict(error.details as Stale, content, choice);
    if (error.code !== "not_found" || stored || current_hash === NEW) throw error;
    return {
      show: warning(
        "It was deleted while you were editing.",
        NEW,
        button("Create it again", { choice: "overwrite" }),
      ),
    };
  }
};

type Stale = { current_hash: string; content: string; merged?: string };

function conflict({ current_hash, content, merged }: Stale, mine: string, choice: string): Effect {
  if (choice === "merge" && merged !== undefined)
    return {
      set: { content: merged, current_hash },
      show: html`<p class="notice">The editor now holds both changes. Look them over, and save.</p>`,
    };
  const choices = html`${merged !== undefined && button("Merge both changes", { choice: "merge" })}${button(
    "Save mine over theirs",
    { look: "danger", choice: "overwrite", confirm: "Replace their change?" },
  )}`;
  return {
    show: html`${warning("Someone else changed this while you were editing.", current_hash, choices)}
<h2>What your text would change in theirs</h2>${lineChanges(content, mine)}`,
  };
}

const warning = (what: string, theirHash: string, choices: Html): Html =>
  html`<p class="notice">${what} Nothing was saved, and your text is still above.</p>
<input type="hidden" name="their_hash" value="${theirHash}"><div class="row">${choices}</div>`;

export const deleteObject: Action = async (context, fields) => {
  const path = fields.text("path");
  await context.callUntyped("OBJECT_DELETE", { path, current_hash: fields.text("current_hash") });
  return { goto: objectAddress(context, "history", path), notice: "Deleted. Its history stays." };
};
