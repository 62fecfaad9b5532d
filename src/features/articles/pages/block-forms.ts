// The forms in a block's panel. Visitors use them too, so the browser sends each straight to a row.

import { html } from "hono/html";
import { textArea } from "../../../doors/web/forms.js";
import type { Content, Html } from "../../../doors/web/layout.js";
import type { PageContext } from "../../../doors/web/page.js";
import { excerpt, openingOf } from "../../../doors/web/wording.js";
import type { RowKey } from "../../../kernel/capability.js";
import type { JsonObject } from "../../../kernel/json.js";
import { counted } from "../../../util/wording.js";
import type { Graph, GraphBlock } from "../views.js";
import { suggesterFields } from "./block-feedback.js";
import type { FoldedForm } from "./folded-forms.js";
import { articlePath } from "./parts.js";

/** How far one move can go from the page, apart from to either end. */
const FARTHEST_MOVE = 150;

/** Markdown to change, or with `pick`, to point into. */
const sourceArea = (name: string, label: string, source: string, pick?: "caret" | "selection"): Html =>
  textArea(name, label, {
    value: source,
    required: true,
    attributes: html` class="source" dir="auto" data-source="${JSON.stringify(source)}"${
      pick && html` data-pick="${pick}" spellcheck="false" inputmode="none"`
    }`,
  });

const CRITIQUES = ["BLOCK_COMMENT", "BLOCK_VERDICT", "BLOCK_SUGGEST"] as const;
const CHANGES = ["Edit", "Split", "Isolate", "Move", "Merge", "Copy", "Delete", "Reuse", "Insert"] as const;
/** These cannot be suggested. */
const ONLY_DIRECT = ["Copy", "Insert"];

const rowOf = (opener: Change["opener"]): RowKey =>
  `BLOCK_${opener.toUpperCase() as Uppercase<typeof opener>}`;

export interface Editing {
  viewer: PageContext;
  graph: Graph;
  /** Of the rows that the forms call, those that the viewer may use on this article. */
  allowed: Set<RowKey>;
}

export async function editingOf(viewer: PageContext, graph: Graph): Promise<Editing> {
  const allowed = new Set<RowKey>();
  if (viewer.coversArticle(graph.slug))
    for (const key of [...CRITIQUES, ...CHANGES.map(rowOf)]) if (await viewer.mayCall(key)) allowed.add(key);
  return { viewer, graph, allowed };
}

interface Change {
  opener: (typeof CHANGES)[number];
  submit: string;
  target?: JsonObject;
  rest?: JsonObject;
  /** `prefix` goes before each field's name. */
  fields(prefix: string): Content;
}

/** One control makes the change for those who may, and suggests it for those who may only do that. */
function changeForm(editing: Editing, scope: string, change: Change): FoldedForm | [] {
  const { opener, submit, target, rest, fields } = change;
  const { slug } = editing.graph;
  const action = opener.toLowerCase();
  if (editing.allowed.has(rowOf(opener))) {
    const args = { slug, ...target, ...rest };
    return {
      scope,
      action,
      opener,
      submit,
      key: rowOf(opener),
      args,
      fields: fields(""),
    };
  }
  if (!editing.allowed.has("BLOCK_SUGGEST") || ONLY_DIRECT.includes(opener)) return [];
  const required = ["split", "isolate", "merge"].includes(action);
  return {
    scope,
    action,
    opener,
    submit: "Send suggestion",
    key: "BLOCK_SUGGEST",
    args: { article_slug: slug, ...target, kind: action, payload: rest ?? {} },
    fields: [fields("payload."), suggesterFields(editing.viewer, required)],
  };
}

export function changeForms(editing: Editing, block: GraphBlock): FoldedForm[] {
  const { block_id, content, content_hash, position, reference_count } = block;
  const { blocks } = editing.graph;
  const next = blocks[position + 1];
  const everywhere =
    reference_count > 1 &&
    html`<p class="quiet">This changes the ${counted(reference_count, "article")} that use this block.${
      !editing.graph.public && " Anyone can read it in those that are public."
    }</p>`;
  const changes: (Change | false | undefined)[] = [
    {
      opener: "Edit",
      submit: "Save",
      fields: (prefix) => [sourceArea(`${prefix}content`, "Markdown", content), everywhere],
    },
    {
      opener: "Split",
      submit: "Split here",
      fields: (prefix) =>
        sourceArea(`${prefix}split_at`, "Put the cursor where the second block begins", content, "caret"),
    },
    {
      opener: "Isolate",
      submit: "Make it a block",
      fields: (prefix) =>
        sourceArea(`${prefix}selected_text`, "Select the text that stands alone", content, "selection"),
    },
    blocks.length > 1 && {
      opener: "Move",
      submit: "Move it",
      fields: (prefix) => destinations(`${prefix}args`, blocks, position),
    },
    next && {
      opener: "Merge",
      submit: "Merge them",
      rest: { next_hash: next.content_hash },
      fields: () =>
        html`<p>Make one block of this and the next:</p>${excerpt(next.content)}${
          reference_count + next.reference_count > 2 &&
          html`<p class="quiet">Other articles keep the old blocks, and no longer share them with this one.</p>`
        }`,
    },
    {
      opener: "Copy",
      submit: "Make it a copy",
      fields: () =>
        html`<p>Give this article a copy of its own, which later edits elsewhere do not reach.</p>`,
    },
    {
      opener: "Delete",
      submit: "Delete from this article",
      fields: () => html`<p>Take the block out of this article. Its words and history are kept.</p>`,
    },
  ];
  const target = { block_id, expected_hash: content_hash };
  return [
    ...changes.flatMap((change) => (change ? changeForm(editing, block_id, { ...change, target }) : [])),
    ...additionForms(editing, block_id, block),
  ];
}

/** A place is sent as its neighbour, since a position shifts while the page is open. */
const placeAfter = (block: GraphBlock | undefined): JsonObject =>
  block ? { after: block.block_id, after_hash: block.content_hash } : { after: "" };

export function additionForms(editing: Editing, scope: string, above?: GraphBlock): FoldedForm[] {
  const reuse = changeForm(editing, scope, {
    opener: "Reuse",
    submit: "Add this block",
    rest: placeAfter(above),
    fields: () => html`<label>Find a block to add below
<input type="search" data-search="${articlePath(editing.viewer, editing.graph.slug)}/reusable" autocomplete="off"></label>
<div class="found" aria-live="polite"></div>`,
  });
  const insert = changeForm(editing, scope, {
    opener: "Insert",
    submit: "Add it",
    rest: placeAfter(above),
    fields: () => sourceArea("content", "A new block to add below, in Markdown", ""),
  });
  return [reuse, insert].flat();
}

function destinations(name: string, blocks: GraphBlock[], from: number): Content {
  const others = blocks.filter(({ position }) => position !== from);
  const suggested = from === 0 ? 1 : from - 1;
  const options = blocks.flatMap((_block, to) => {
    if (to === from || (Math.abs(to - from) > FARTHEST_MOVE && to > 0 && to < others.length)) return [];
    const before = others[to - 1];
    const label = before ? `After “${openingOf(before.content, 60)}”` : "To the start";
    return html`<option value="${JSON.stringify(placeAfter(before))}"${to === suggested && html` selected`}>${label}</option>`;
  });
  return html`<label>Where to<select name="${name}" required>${options}</select></label>`;
}
