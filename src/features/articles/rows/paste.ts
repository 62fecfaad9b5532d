import { z } from "zod";
import { parseArguments } from "../../../kernel/arguments.js";
import { Change, capability } from "../../../kernel/capability.js";
import { bindArguments } from "../../../kernel/dispatch/bind.js";
import { ambiguousTag } from "../../../kernel/dispatch/emit.js";
import { GrammarError } from "../../../kernel/errors.js";
import { text } from "../../../kernel/fields.js";
import type { JsonObject } from "../../../kernel/json.js";
import { overLimit } from "../../../kernel/limits.js";
import { inputSchemaOf } from "../../../kernel/rows/row-of.js";
import { scanTags, type Tag } from "../../../kernel/syntax/tags.js";
import { CRITIQUE_ARGS, isCritique } from "../feedback/arguments.js";
import { Critic } from "../feedback/critic.js";
import { addFeedback, type NewFeedback } from "../feedback/records.js";
import { actor, EXAMPLE_BLOCK, slug } from "../fields.js";
import type { BlockParts } from "../parts.js";
import { findRecord, readable } from "../queries.js";
import { Rights } from "../rights.js";
import type { Pasted } from "../views.js";

const FENCE_LINE = /^[ \t]*(?:`{3,}|~{3,})\w*[ \t\r]*$/gm;

export function pasteRow(parts: BlockParts) {
  const { db, limits } = parts;

  function tagsIn(answer: string): ReturnType<typeof scanTags> {
    const plain = scanTags(answer, limits.tags);
    // Chat models like to fence their whole answer. Nothing here is run, so that is forgiven.
    const found = plain.tags.length > 0 ? plain : scanTags(answer.replace(FENCE_LINE, ""), limits.tags);
    if (found.tags.length > limits.tags) throw overLimit("The number of tags", "tags", limits.tags);
    if (found.tags.length > 0) return found;
    throw new GrammarError(
      "invalid",
      "The answer holds no tags, so nothing was recorded.",
      "Ask the model to answer in the [BLOCK_COMMENT], [BLOCK_VERDICT] and [BLOCK_SUGGEST] tags that the invitation page shows.",
      { ignored: found.ignored },
    );
  }

  function prepare(critic: Critic, { key, body, surplusCloser }: Tag): Promise<NewFeedback> {
    if (!isCritique(key)) {
      throw new GrammarError(
        "scope_mismatch",
        `A pasted answer cannot call ${key}.`,
        `Use only ${Object.keys(CRITIQUE_ARGS).join(", ")}.`,
      );
    }
    if (surplusCloser) throw ambiguousTag(key);
    const args = CRITIQUE_ARGS[key];
    const bound = bindArguments(
      inputSchemaOf({ args }),
      { body: body.trim() },
      { maxDepth: limits.json_depth },
    );
    return critic.prepare(key, parseArguments(z.strictObject(args), bound, "bad_arguments") as JsonObject);
  }

  return capability({
    key: "REVIEW_PASTE",
    what: "Record a model's answer, written in an invitation's tags, as comments, verdicts and proposals.",
    whenToUse: "a critic could not open links and answered in its chat. No other tag in the answer is run.",
    args: {
      slug,
      actor: actor.describe("the critic's name, for tags that give none"),
      text: text.describe("the whole answer"),
    },
    example: `runbook|a chat model|[BLOCK_COMMENT]${EXAMPLE_BLOCK}|Which node is meant?[/BLOCK_COMMENT]`,
    tests: [
      "what was recorded, and each tag that was refused with the reason.",
      "expect type(recorded) == 'array'",
    ],
    effect: "write",
    ontology: "articles",
    sensitive: true,
    routes: ["POST /api/articles/:slug/answers"],
    async run({ slug, actor, text }, { caller, receipt }) {
      const rights = new Rights(caller);
      rights.require(slug);
      readable(await findRecord(db, slug), slug, rights);
      const name = actor || "a pasted answer";
      const critic = new Critic(parts, { rights, receipt, name, only: slug, onceUnder: `${slug} ${name}` });
      const { tags, ignored } = tagsIn(text);
      const prepared: NewFeedback[] = [];
      const refused: Pasted["refused"] = [];
      for (const tag of tags) {
        try {
          prepared.push(await prepare(critic, tag));
        } catch (error) {
          if (!(error instanceof GrammarError)) throw error;
          refused.push({
            key: tag.key,
            body: tag.body,
            error: error.code,
            message: error.message,
            fix: error.fix,
          });
        }
      }
      return new Change(async (transaction): Promise<Pasted> => {
        const recorded: Pasted["recorded"] = [];
        for (const feedback of prepared) recorded.push(await addFeedback(transaction, feedback));
        return { recorded, refused, ignored };
      });
    },
  });
}
