import { z } from "zod";
import { parseArguments, text } from "../../../kernel/arguments.js";
import { Change, capability } from "../../../kernel/capability.js";
import { bindArguments } from "../../../kernel/dispatch/bind.js";
import { ambiguousTag } from "../../../kernel/dispatch/dispatcher.js";
import { GrammarError } from "../../../kernel/errors.js";
import type { JsonObject } from "../../../kernel/json.js";
import { overLimit } from "../../../kernel/limits.js";
import type { Offload } from "../../../kernel/metering/offload.js";
import { inputSchemaOf } from "../../../kernel/rows/shipped.js";
import { meteredScan, type Tag } from "../../../kernel/syntax/tags.js";
import { CRITIQUE_ARGS, type CritiqueKey, CritiqueValidator, isCritique } from "../feedback/critic.js";
import type { NewFeedback } from "../feedback/records.js";
import { readTagBody } from "../feedback/tag-body.js";
import { pastedVoter } from "../feedback/voters.js";
import { actor, EXAMPLE_BLOCK, slug } from "../fields.js";
import { requireArticle } from "../queries.js";
import { Rights } from "../rights.js";
import type { ArticleServices } from "../server.js";
import type { Pasted } from "../views.js";

/** Takes out the marks of code that stand around a critic's tags, and keeps those within them. */
function unfenced(answer: string): string {
  let isInTag = false;
  return answer.replace(/\[(\/?)BLOCK_[A-Z]+\]|`+|~{3,}/g, (found, slash?: string) => {
    if (slash === undefined) return isInTag ? found : "";
    isInTag = slash === "";
    return found;
  });
}

type Read = { tag: Tag; key: CritiqueKey; args: JsonObject };

export function pasteRow(services: ArticleServices) {
  const { db, limits } = services;

  async function tagsIn(answer: string, offload: Offload): ReturnType<typeof meteredScan> {
    const plain = await meteredScan(answer, limits.tags, offload);
    // Chat models like to fence their whole answer. Nothing here is run, so a fenced answer is accepted.
    const found = plain.tags.length > 0 ? plain : await meteredScan(unfenced(answer), limits.tags, offload);
    if (found.tags.length > limits.tags) throw overLimit("The number of tags", "tags", limits.tags);
    if (found.tags.length > 0) return found;
    throw new GrammarError(
      "invalid",
      "The answer holds no tags, so nothing was recorded.",
      "Ask the model to answer in the [BLOCK_COMMENT], [BLOCK_VERDICT] and [BLOCK_SUGGEST] tags that the invitation page shows.",
      { ignored: found.ignored },
    );
  }

  function read(tag: Tag, speaker: string | undefined): Read {
    const { key, body, surplusCloser } = tag;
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
      { args: readTagBody(key, body, speaker, limits) },
      { limits },
    );
    return { tag, key, args: parseArguments(z.strictObject(args), bound, "bad_arguments") as JsonObject };
  }

  /**
   * @reference row REVIEW_PASTE
   * Models seldom escape a `|` in their prose. So here, and in an invitation's `body`, the ids are read from the left,
   * the hash from the right, and a payload to the end of its JSON. All that lies between is text, and the critic's name
   * is never read from it. A tag that does not fit is listed in `refused`.
   */
  return capability({
    key: "REVIEW_PASTE",
    what: "Record a model's answer, written in an invitation's tags, as comments, verdicts and proposals.",
    whenToUse: "a critic could not open links and answered in its chat. No other tag in the answer is run.",
    args: {
      slug,
      actor: actor.describe("the critic's name, shown beside each item. Its votes count once under it"),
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
    largeBody: true,
    async run({ slug, actor, text }, context) {
      const { caller, receipt } = context;
      const rights = new Rights(caller);
      rights.require(slug);
      await requireArticle(db, slug, rights);
      const { tags, ignored } = await tagsIn(text, context.offload);
      const refusals = new Map<Tag, GrammarError>();
      const refuse = (tag: Tag, error: unknown): [] => {
        if (!(error instanceof GrammarError)) throw error;
        refusals.set(tag, error);
        return [];
      };
      const critiques = tags.flatMap((tag) => {
        try {
          return read(tag, actor);
        } catch (error) {
          return refuse(tag, error);
        }
      });
      const name = actor || "a pasted answer";
      const votes = critiques.filter(({ key }) => key === "BLOCK_VERDICT").map(({ args }) => args);
      const validator = await CritiqueValidator.begin(services, context, {
        rights,
        receipt,
        name,
        voter: pastedVoter(actor, votes),
        author: null,
        only: slug,
        onceUnder: `${slug} ${name}`,
      });
      const prepared: NewFeedback[] = [];
      for (const { tag, key, args } of critiques)
        await validator.prepare(key, args).then(
          (feedback) => prepared.push(feedback),
          (error) => refuse(tag, error),
        );
      const refused = tags.flatMap((tag) => {
        const error = refusals.get(tag);
        return error
          ? { key: tag.key, body: tag.body, error: error.code, message: error.message, fix: error.fix }
          : [];
      });
      return new Change(async (transaction): Promise<Pasted> => {
        const recorded: Pasted["recorded"] = [];
        for (const feedback of prepared) recorded.push(await validator.record(transaction, feedback));
        return { recorded, refused, ignored };
      });
    },
  });
}
