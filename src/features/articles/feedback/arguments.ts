import { z } from "zod";
import { jsonObject } from "../../../kernel/arguments.js";
import { text } from "../../../kernel/fields.js";
import { PROPOSAL_KINDS } from "../actions.js";
import { actor, block_id, expected_hash, hash, slug } from "../fields.js";

const pin = hash.optional().describe("the content_hash of the version that you read");

const madeIn = slug.optional().describe("the article in which you read it, whose readers may read this");

export const body = text.refine((value) => value.trim() !== "", "it is empty");

export const CRITIQUE_ARGS = {
  BLOCK_COMMENT: {
    block_id,
    body: body.describe("the comment"),
    actor,
    expected_hash: pin,
    article_slug: madeIn,
  },
  BLOCK_VERDICT: {
    block_id,
    verdict: z
      .enum(["positive", "negative", "edit", "delete"])
      .describe("positive, negative, edit or delete"),
    note: text.optional().describe("why"),
    actor,
    expected_hash: pin,
    article_slug: madeIn,
  },
  BLOCK_SUGGEST: {
    article_slug: slug.describe("the article; for reuse, the one that the block should join"),
    block_id,
    expected_hash,
    kind: z.enum(PROPOSAL_KINDS).describe(PROPOSAL_KINDS.join(", ")),
    payload: jsonObject
      .optional()
      .describe(
        "the action's other argument: selected_text, after, to_position, content, position, split_at or next_hash",
      ),
    note: text.optional().describe("why; needed for split, isolate and merge"),
    actor,
  },
};

export type CritiqueKey = keyof typeof CRITIQUE_ARGS;

export const isCritique = (key: string): key is CritiqueKey => Object.hasOwn(CRITIQUE_ARGS, key);
