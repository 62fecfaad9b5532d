import { diffArrays } from "diff";
import { html } from "hono/html";
import { actionForm, button, input, textArea } from "../../../doors/web/forms.js";
import type { Html } from "../../../doors/web/layout.js";
import type { Action, Effect, PageContext, Screen } from "../../../doors/web/page.js";
import { NEW } from "../../../kernel/compare-and-swap.js";
import { GrammarError } from "../../../kernel/errors.js";
import type { StaleDetails } from "../objects.js";
import { LINE_END } from "../text.js";
import { lineChanges } from "./line-changes.js";
import { claimNotices, findObject, objectAddress, objectScreen } from "./object.js";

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
  const content = restoreLineEnds(stored?.content ?? "", fields.text("content"));
  try {
    const saved = await context.call("OBJECT_MUTATE", {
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
    if (error.code === "STALE") return conflict(error.details as StaleDetails, content, choice);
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

function conflict({ current_hash, content, merged }: StaleDetails, mine: string, choice: string): Effect {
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
  await context.call("OBJECT_DELETE", { path, current_hash: fields.text("current_hash") });
  return { goto: objectAddress(context, "history", path), notice: "Deleted. Its history stays." };
};

const MOST_EDITS = 2000;

/**
 * A text area turns every line end into LF. This gives each untouched line the end that it had in `stored`,
 * and each new line the end that most lines there have.
 */
export function restoreLineEnds(stored: string, typed: string): string {
  if (!stored.includes("\r")) return typed;
  const ends = stored.match(LINE_END) ?? [];
  const count = (end: string): number => ends.filter((each) => each === end).length;
  const [usual] = ["\r\n", "\n", "\r"].sort((a, b) => count(b) - count(a));
  const lines = typed.split(LINE_END);
  const changes = diffArrays(stored.split(LINE_END), lines, { maxEditLength: MOST_EDITS }) ?? [];
  const kept = new Map<number, string | undefined>();
  let [inStored, inTyped] = [0, 0];
  for (const { added, removed, value } of changes) {
    if (added) inTyped += value.length;
    else if (removed) inStored += value.length;
    else for (const _line of value) kept.set(inTyped++, ends[inStored++]);
  }
  let text = lines[0] ?? "";
  let previous: string | undefined;
  for (const [index, line] of lines.slice(1).entries()) {
    const end = kept.get(index) ?? usual;
    // A lone CR and the LF of an empty line after it would read as one line end.
    previous = previous === "\r" && lines[index] === "" && end === "\n" ? "\r\n" : end;
    text += previous + line;
  }
  return text;
}
