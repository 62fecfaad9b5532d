import { z } from "zod";
import { text } from "../../../kernel/arguments.js";
import { capability } from "../../../kernel/capability.js";
import type { JsonObject } from "../../../kernel/json.js";
import { changeOf } from "../editing/commit.js";
import { Draft } from "../editing/draft.js";
import { Editor } from "../editing/editor.js";
import { requireExpectedReach } from "../editing/reach.js";
import {
  block_id,
  EXAMPLE_BLOCK,
  EXAMPLE_HASH,
  expected_articles,
  expected_hash,
  hash,
  id,
  publish,
  slug,
} from "../fields.js";
import { Rights } from "../rights.js";
import type { ArticleServices } from "../server.js";
import type { ActionResult } from "../views.js";

export interface Action<Shape extends z.ZodRawShape = z.ZodRawShape> {
  what: string;
  whenToUse: string;
  args: Shape;
  example: string;
  apply(editor: Editor, args: z.output<z.ZodObject<Shape>>): Promise<ActionResult>;
}

const action = <Shape extends z.ZodRawShape>(declared: Action<Shape>): Action<Shape> => declared;

const placed = { slug, block_id, expected_hash };
const PLACED = `runbook|${EXAMPLE_BLOCK}|${EXAMPLE_HASH}`;
const position = z.int().min(0).optional().describe("where it goes, counting from 0, unless after is given");
const neighbour = {
  after: id.optional().describe('the id of the block that it follows, or "" for the top'),
  after_hash: hash.optional().describe("that block's content_hash, to be refused if it was cut since"),
};
const articleRead = slug
  .optional()
  .describe("by name: the article that you read, to be refused if the block has left it");
// Markdown can contain pipes, so this argument takes the rest of a tag's body.
const content = text.meta({
  description: "the block's whole Markdown, to the end of a body",
  "x-rest": true,
});
const divide = z.boolean().optional().describe("by name: true makes several paragraphs several blocks");

/**
 * @reference format Block changes
 * These rules hold for the `BLOCK_` rows that change an article. Each answer's `articles` lists those that changed, and
 * a merge's `unshared` names those that keep an old block. A block appears once in an article.
 *
 * Writers of different blocks do not make each other `STALE`. A position counts the blocks as they are when the call
 * arrives, so use `after` wherever others write too.
 *
 * | Refusal | When | It gives |
 * |---|---|---|
 * | `STALE` | The block has left the article | Its `fate` (`merged`, `copied` or `deleted`), and the `block_id`, `current_hash` and `content` of any block that has its words now |
 * | `STALE` | The call would change, or stop sharing with, an article outside `expected_articles` | `reaches`: each article's `slug`, `title` and `public` |
 * | The rule `publish` | A reuse, restore or undo would bring private text or images into a public article | `would_publish`. Send `publish: true` to agree |
 *
 * An edit of a shared block brings each article the link definitions, footnotes and images that it needs from the
 * others. An article keeps its own definition of a label, and a public one gets no definition from a private one. A
 * reference that is left undefined shows as plain text.
 */
export const ACTIONS = {
  edit: action({
    what: "Replace a block's words, in every article that holds it.",
    whenToUse: "a passage is wrong everywhere. To change one article alone, use BLOCK_COPY first.",
    args: {
      block_id,
      expected_hash,
      content,
      slug: articleRead,
      divide,
      publish: publish.describe("by name: true lets that article's images into public holders"),
      expected_articles,
    },
    example: `${EXAMPLE_BLOCK}|${EXAMPLE_HASH}|Drain the node first.`,
    apply: (editor, args) => editor.edit(args),
  }),
  restore: action({
    what: "Make an earlier version of a block its current one, in every article that holds it.",
    whenToUse: "an edit was a mistake. BLOCK_HISTORY lists the versions.",
    args: {
      block_id,
      expected_hash,
      version: z.int().min(1).describe("the version whose words come back"),
      slug: articleRead,
      publish,
      expected_articles,
    },
    example: `${EXAMPLE_BLOCK}|${EXAMPLE_HASH}|1`,
    apply: (editor, args) => editor.restore(args),
  }),
  split: action({
    what: "Cut a block in two in every article that holds it, changing no byte. The first piece keeps the id.",
    whenToUse: "a block holds two thoughts that each stand alone.",
    args: {
      ...placed,
      split_at: z.int().describe("how many code points come before the cut"),
      expected_articles,
    },
    example: `${PLACED}|22`,
    apply: (editor, args) => editor.split(args),
  }),
  isolate: action({
    what: "Make a stretch of a block into a block of its own, changing no byte. The first piece keeps the id.",
    whenToUse: "one claim inside a block is to be criticised, edited or reused by itself.",
    args: {
      ...placed,
      selected_text: text
        .min(1)
        .meta({ description: "exact text that is in the block once", "x-rest": true }),
      expected_articles,
    },
    example: `${PLACED}|Drain the node first.`,
    apply: (editor, args) => editor.isolate(args),
  }),
  merge: action({
    what: "Join a block and the one after it into a new block, in one article, changing no byte.",
    whenToUse: "two neighbouring blocks make sense only together.",
    args: {
      ...placed,
      next_hash: hash.describe("the content_hash of the block after it"),
      expected_articles,
    },
    example: `${PLACED}|${EXAMPLE_HASH}`,
    apply: (editor, args) => editor.merge(args),
  }),
  move: action({
    what: "Move a block to another position in an article.",
    whenToUse: "a passage is in the wrong place.",
    args: { ...placed, to_position: position, ...neighbour },
    example: `${PLACED}|0`,
    apply: (editor, args) => editor.move(args),
  }),
  reuse: action({
    what: "Add an existing block to an article by reference, with the definitions and images that it needs.",
    whenToUse: "an article should share a passage and follow its later edits. Find it with BLOCK_SEARCH.",
    args: { ...placed, position, ...neighbour, publish },
    example: `${PLACED}|1`,
    apply: (editor, args) => editor.reuse(args),
  }),
  insert: action({
    what: "Add a new block to an article.",
    whenToUse: "an article lacks a passage that no other article has.",
    args: { slug, position, content, ...neighbour, divide },
    example: "runbook|1|Drain the node first.",
    apply: (editor, args) => editor.insert(args),
  }),
  copy: action({
    what: "Give an article its own copy of a shared block, which no longer follows the original.",
    whenToUse: "one article needs different words from the others that hold the block.",
    args: { ...placed, expected_articles },
    example: PLACED,
    apply: (editor, args) => editor.copy(args),
  }),
  delete: action({
    what: "Take a block out of one article. Its words, history and other articles stay.",
    whenToUse: "a passage does not belong in an article. BLOCK_REUSE puts it back.",
    args: placed,
    example: PLACED,
    apply: (editor, args) => editor.delete(args),
  }),
};

export const PROPOSAL_KINDS = ["isolate", "move", "edit", "delete", "reuse", "split", "merge"] as const;
export type ProposalKind = (typeof PROPOSAL_KINDS)[number];

/** These are for whoever makes the change to decide. */
const NOT_PROPOSED = ["publish", "divide", "expected_articles"];

/** The arguments of an action that a proposal carries in its payload. */
export function payloadSchema(kind: ProposalKind): z.ZodObject {
  return z.strictObject(
    Object.fromEntries(
      Object.entries(ACTIONS[kind].args).filter(
        ([name]) => !(name in placed) && !NOT_PROPOSED.includes(name),
      ),
    ),
  );
}

export function applyProposal(
  editor: Editor,
  kind: ProposalKind,
  target: { slug: string; block_id: string; expected_hash: string },
  payload: JsonObject,
): Promise<ActionResult> {
  // The payload was checked against this action's own arguments when it was proposed.
  const { apply } = ACTIONS[kind] as unknown as Action;
  return apply(editor, { ...payload, ...target });
}

export function actionRows(services: ArticleServices) {
  const row = <const Key extends string, Shape extends z.ZodRawShape>(
    key: Key,
    { apply, ...declared }: Action<Shape>,
  ) =>
    capability({
      ...declared,
      key,
      tests: ["the block's id and hash, and every article that changed.", "expect content_hash != null"],
      effect: key === "BLOCK_DELETE" ? "destructive" : "write",
      ontology: "articles",
      routes: [`POST /api/blocks/${key.replace("BLOCK_", "").toLowerCase()}`],
      largeBody: true,
      async run(args, context) {
        const draft = await Draft.begin(services, context);
        const result = await apply(new Editor(draft, new Rights(context.caller)), args);
        await requireExpectedReach(
          draft,
          result,
          (args as { expected_articles?: string[] }).expected_articles,
        );
        return changeOf(draft, context, result);
      },
    });
  return [
    row("BLOCK_EDIT", ACTIONS.edit),
    row("BLOCK_RESTORE", ACTIONS.restore),
    row("BLOCK_SPLIT", ACTIONS.split),
    row("BLOCK_ISOLATE", ACTIONS.isolate),
    row("BLOCK_MERGE", ACTIONS.merge),
    row("BLOCK_MOVE", ACTIONS.move),
    row("BLOCK_REUSE", ACTIONS.reuse),
    row("BLOCK_INSERT", ACTIONS.insert),
    row("BLOCK_COPY", ACTIONS.copy),
    row("BLOCK_DELETE", ACTIONS.delete),
  ];
}
