// The forms that change a block. Each makes its change for those who may, and suggests it for those who may only do that.

import { html } from "hono/html";
import { actionForm, button, select, textArea } from "../../../doors/web/forms.js";
import type { Content, Html } from "../../../doors/web/layout.js";
import type { PageContext } from "../../../doors/web/page.js";
import { excerpt, openingOf } from "../../../doors/web/wording.js";
import type { RowKey } from "../../../kernel/capability.js";
import type { Graph, GraphBlock } from "../views.js";
import { CHANGE_KINDS, type ChangeKind, rowOf } from "./block-actions.js";
import { criticsOf, suggesterFields } from "./block-feedback.js";
import type { FoldedForm } from "./folded-forms.js";
import { imageControl } from "./images.js";
import { articlePath } from "./parts.js";

/** How far one move can go from the page, apart from to either end. */
const FARTHEST_MOVE = 150;

export interface Editing {
  viewer: PageContext;
  graph: Graph;
  /** Of the rows that the forms call, those that the viewer may use on this article. */
  allowed: Set<RowKey>;
  /** As whom it comments, votes and suggests. */
  critics: Map<RowKey, PageContext>;
}

export async function editingOf(viewer: PageContext, graph: Graph): Promise<Editing> {
  const critics = await criticsOf(viewer, graph);
  const allowed = new Set(critics.keys());
  if (viewer.coversArticle(graph.slug))
    for (const key of [...CHANGE_KINDS.map(rowOf), "BLOCK_RESTORE"] as const)
      if (await viewer.mayCall(key)) allowed.add(key);
  return { viewer, graph, allowed, critics };
}

interface Change {
  kind: ChangeKind;
  opener: string;
  /** The opener of the form that suggests it, if it can be suggested. */
  suggestion?: string;
  submit: string;
  fixed: Record<string, string>;
  fields: Content;
}

const PREVIEW = button("Preview", { choice: "preview" });

async function changeForm(editing: Editing, scope: string, change: Change): Promise<FoldedForm | undefined> {
  const { viewer, graph, allowed } = editing;
  const { kind, opener, suggestion, submit, fields } = change;
  const isWritten = kind === "edit" || kind === "insert";
  const id = `${kind}-${scope}`;
  const fixed = { slug: graph.slug, ...change.fixed };
  if (allowed.has(rowOf(kind))) {
    const buttons = [
      button(submit, { look: "primary" }),
      isWritten && [PREVIEW, await imageControl(viewer, graph.slug, "content")],
    ];
    return { name: kind, opener, form: actionForm({ id, action: `block-${kind}`, fixed, fields, buttons }) };
  }
  if (!suggestion || !allowed.has("BLOCK_SUGGEST")) return undefined;
  const form = actionForm({
    id,
    action: "block-suggest",
    fixed: { ...fixed, kind },
    fields: [fields, suggesterFields(editing, ["split", "isolate", "merge"].includes(kind))],
    buttons: [button("Send suggestion", { look: "primary" }), isWritten && PREVIEW],
  });
  return { name: kind, opener: suggestion, form };
}

const markdownArea = (label: string, options: { value?: string; placeholder?: string }): Html =>
  textArea("content", label, { ...options, required: true, attributes: html` class="source" dir="auto"` });

/** Markdown to point into. The script sends its selection as `start` and `end`. */
const pickingArea = (label: string, value: string): Html =>
  textArea("source", label, {
    value,
    source: true,
    attributes: html` dir="auto" data-pick inputmode="none"`,
  });

/** A place is sent as its neighbour, since a position shifts while the page is open. */
const placeAfter = (block: GraphBlock | undefined): string =>
  block ? `${block.block_id} ${block.content_hash}` : "start";

export async function changeForms(editing: Editing, block: GraphBlock): Promise<FoldedForm[]> {
  const { block_id, content, content_hash, position, reference_count } = block;
  const { blocks } = editing.graph;
  const next = blocks[position + 1];
  const fixed = { block_id, expected_hash: content_hash };
  const place = placeAfter(block);
  const changes: (Change | false | undefined)[] = [
    {
      kind: "edit",
      opener: "Edit",
      suggestion: "Suggest an edit",
      submit: "Save",
      fixed,
      fields: markdownArea("Markdown", { value: content }),
    },
    {
      kind: "insert",
      opener: "Add below",
      submit: "Add it",
      fixed: { place },
      fields: markdownArea("New text, in Markdown", {}),
    },
    blocks.length > 1 && {
      kind: "move",
      opener: "Move",
      suggestion: "Suggest a move",
      submit: "Move it",
      fixed,
      fields: destinations(blocks, position),
    },
    reuseChange(editing, place),
    {
      kind: "split",
      opener: "Split in two",
      suggestion: "Suggest a split",
      submit: "Split here",
      fixed,
      fields: pickingArea("Put the cursor where the second block begins", content),
    },
    {
      kind: "isolate",
      opener: "Make a part its own block",
      suggestion: "Suggest a part as its own block",
      submit: "Make it a block",
      fixed,
      fields: pickingArea("Select the text that stands alone", content),
    },
    next && {
      kind: "merge",
      opener: "Join with the next block",
      suggestion: "Suggest joining with the next",
      submit: "Join them",
      fixed: { ...fixed, next_id: next.block_id, next_hash: next.content_hash },
      fields: html`<p>Make one block of this and the next:</p>${excerpt(next.content)}`,
    },
    reference_count > 1 && {
      kind: "copy",
      opener: "Stop sharing",
      submit: "Make it a copy",
      fixed,
      fields: html`<p>Give this article a copy of its own, which later edits elsewhere do not reach.</p>`,
    },
    {
      kind: "delete",
      opener: "Delete",
      suggestion: "Suggest deleting it",
      submit: "Delete from this article",
      fixed,
      fields: html`<p>Take the block out of this article. Its words and history are kept.</p>`,
    },
  ];
  const forms = await Promise.all(changes.map((change) => change && changeForm(editing, block_id, change)));
  return forms.flatMap((form) => form || []);
}

const reuseChange = ({ viewer, graph }: Editing, place: string): Change => ({
  kind: "reuse",
  opener: "Reuse a block from elsewhere",
  suggestion: "Suggest a block from elsewhere",
  submit: "Add this block",
  fixed: { place },
  fields: html`<label class="field"><span>Find it by its words</span>
<input type="search" name="words" data-search="${articlePath(viewer, graph.slug)}/reusable" autocomplete="off"></label>
<div class="found" aria-live="polite" data-keep></div>`,
});

/** For writing on at the end of an article, or into an empty one. */
export async function endForms(editing: Editing): Promise<Content> {
  if (!editing.allowed.has("BLOCK_INSERT")) return false;
  const label = editing.graph.blocks.length > 0 ? "Keep writing" : "Start writing";
  const insert = await changeForm(editing, "end", {
    kind: "insert",
    opener: label,
    submit: "Add it",
    fixed: { place: "end" },
    fields: markdownArea(label, { placeholder: "Markdown. A blank line starts a new paragraph." }),
  });
  const reuse = await changeForm(editing, "end", reuseChange(editing, "end"));
  return html`<div class="article-end needs-script">${insert?.form}${reuse && html`<details><summary>${reuse.opener}</summary>${reuse.form}</details>`}</div>`;
}

function destinations(blocks: GraphBlock[], from: number): Html {
  const others = blocks.filter(({ position }) => position !== from);
  const choices = blocks.flatMap((_block, to): [string, string][] => {
    if (to === from || (Math.abs(to - from) > FARTHEST_MOVE && to > 0 && to < others.length)) return [];
    const before = others[to - 1];
    return [[placeAfter(before), before ? `After “${openingOf(before.content, 60)}”` : "To the start"]];
  });
  return select("place", "Where to", choices, { value: placeAfter(others[from === 0 ? 0 : from - 2]) });
}
