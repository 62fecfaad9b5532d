import { z } from "zod";
import { jsonObject, parseArguments, text } from "../../../kernel/arguments.js";
import type { CallContext } from "../../../kernel/context.js";
import { GrammarError } from "../../../kernel/errors.js";
import { hashJson } from "../../../kernel/hash.js";
import { type JsonObject, stringifyJson } from "../../../kernel/json.js";
import { type Limits, overLimit } from "../../../kernel/limits.js";
import type { Transaction } from "../../../kernel/store/store.js";
import { heldByNone, notHeld } from "../editing/departures.js";
import { Draft } from "../editing/draft.js";
import { Editor } from "../editing/editor.js";
import { indexOfPlace, neighbourAt, requireCurrent } from "../editing/targets.js";
import { actor, block_id, expected_hash, hash, slug } from "../fields.js";
import { type Block, currentRevision, type Holding, requireArticle, requireBlock } from "../queries.js";
import { outsideArticles, type Rights, visibilityIn } from "../rights.js";
import { applyProposal, PROPOSAL_KINDS, payloadSchema } from "../rows/actions.js";
import type { ArticleServices } from "../server.js";
import type { Visibility } from "../tables.js";
import type { Feedback } from "../views.js";
import { addFeedback, findRepeat, type NewFeedback } from "./records.js";
import type { Voter } from "./voters.js";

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

type Args<Key extends CritiqueKey> = z.output<z.ZodObject<(typeof CRITIQUE_ARGS)[Key]>>;
type Remark = Args<"BLOCK_COMMENT"> | Args<"BLOCK_VERDICT">;
type CritiqueFields = Omit<
  NewFeedback,
  "actor" | "author" | "verified" | "fingerprint" | "receipt" | "reply_to"
>;

const MOVES_A_BOUNDARY = ["split", "isolate", "merge"];

/** Who is giving feedback, and on what conditions. */
export interface Critic {
  rights: Rights;
  receipt: string;
  voter: Voter;
  /** The credential that its comments and proposals are kept under. */
  author: string | null;
  /** The name to show, unverified, when none is given. Without it the credential's own is shown. */
  name?: string;
  /** The one article that it may criticise. */
  only?: string;
  /** Identical comments and proposals with the same value here are recorded only once. */
  onceUnder?: string;
}

export function checkLength(
  argument: "body" | "note" | "payload",
  text: string,
  { comment_chars }: Limits,
  allowance = 0,
): void {
  const most = comment_chars + allowance;
  if (text.length > most && (text.length > 2 * most || [...text].length > most)) {
    const { code, message, fix, details } = overLimit("The text", "comment_chars", comment_chars);
    throw new GrammarError(code, message, fix, { ...details, argument });
  }
}

/** Checks comments, verdicts and proposals, and records them. */
export class CritiqueValidator {
  private constructor(
    private readonly services: ArticleServices,
    private readonly call: CallContext,
    private readonly critic: Critic,
    private readonly since: number,
  ) {}

  static async begin(
    services: ArticleServices,
    call: CallContext,
    critic: Critic,
  ): Promise<CritiqueValidator> {
    return new CritiqueValidator(services, call, critic, await currentRevision(services.db));
  }

  /** Stores what `prepare` gave, or throws `Overtaken` if its articles have changed since. */
  record(transaction: Transaction, feedback: NewFeedback): Promise<Feedback> {
    return addFeedback(transaction, feedback, { since: this.since, reader: this.critic.rights });
  }

  /** `args` must already fit the row's schema. */
  async prepare(key: CritiqueKey, args: JsonObject): Promise<NewFeedback> {
    const { rights, receipt, name, onceUnder, voter, author } = this.critic;
    const isVote = key === "BLOCK_VERDICT";
    const fingerprint = isVote || onceUnder === undefined ? null : hashJson([onceUnder, key, args]);
    const earlier = await findRepeat(this.services.db, fingerprint);
    if (earlier) return earlier;
    const fields = await (key === "BLOCK_SUGGEST"
      ? this.proposal(args as Args<"BLOCK_SUGGEST">)
      : this.remark(args as Remark));
    const claimed = (args.actor as string | undefined) || name;
    const verified = Number(!claimed && !rights.isVisitor);
    return {
      ...fields,
      actor: claimed ?? rights.caller.actor,
      author: isVote ? voter(fields.block_id, fields.version) : author,
      verified,
      fingerprint,
      receipt,
      reply_to: null,
    };
  }

  private async remark(args: Remark): Promise<CritiqueFields> {
    const { db, limits } = this.services;
    const { rights } = this.critic;
    const body = "verdict" in args ? (args.note ?? "") : args.body;
    checkLength("verdict" in args ? "note" : "body", body, limits);
    const block = await requireBlock(db, args.block_id, rights);
    const places = await this.placesOf(block, args.article_slug);
    const { block_id } = block;
    const content_hash = args.expected_hash || block.content_hash;
    const versions = await db
      .selectFrom("block_versions")
      .select(["version", "public", "audience"])
      .where("block_id", "=", block_id)
      .where("content_hash", "=", content_hash)
      .orderBy("version", "desc")
      .execute();
    const read = versions.find(
      (each) => each.version === block.current_version || each.public || rights.coversAny(each.audience),
    );
    if (!read) requireCurrent(block, content_hash);
    return {
      ...visibilityOfRemark(places),
      ...(!read?.public && { public: 0 }),
      ...("verdict" in args ? { type: "verdict", kind: args.verdict } : { type: "comment", kind: null }),
      block_id,
      version: read?.version ?? block.current_version,
      content_hash,
      body,
      article_slug: null,
      payload: null,
    };
  }

  /** The articles in which a remark may have been made. */
  private async placesOf({ block_id, holders }: Block, named: string | undefined): Promise<Holding[]> {
    const { db } = this.services;
    const { rights, only } = this.critic;
    if (named) this.requireWithin(named);
    const slug = named ?? only;
    if (slug) await requireArticle(db, slug, rights);
    const held = holders.filter((holder) => (slug ?? holder.slug) === holder.slug);
    if (held.length === 0)
      throw await (slug ? notHeld(db, block_id, slug, rights) : heldByNone(db, block_id, rights));
    const places = held.filter((holder) => rights.mayCriticise(holder));
    if (places.length === 0) throw outsideArticles("an article that holds this block");
    return places;
  }

  private requireWithin(slug: string): void {
    const { only } = this.critic;
    if (only && only !== slug)
      throw new GrammarError("invalid", `This is for ${slug}, not ${only}.`, `Record it on ${slug}.`);
  }

  private async proposal(args: Args<"BLOCK_SUGGEST">): Promise<CritiqueFields> {
    const { db, limits } = this.services;
    const { rights } = this.critic;
    const { article_slug: slug, block_id, expected_hash, kind, note = "" } = args;
    this.requireWithin(slug);
    checkLength("note", note, limits);
    const payload = parseArguments(
      payloadSchema(kind),
      args.payload ?? {},
      "bad_arguments",
      "payload.",
    ) as JsonObject;
    if (MOVES_A_BOUNDARY.includes(kind) && note.trim() === "") {
      throw new GrammarError(
        "invalid",
        `A proposal to ${kind} moves a boundary, so it needs a note.`,
        "Say in note why the blocks would stand better that way.",
        { argument: "note" },
      );
    }
    const draft = await Draft.begin(this.services, this.call);
    const block = await draft.block(block_id, rights);
    // A long block can be rewritten whole, but not made much longer.
    for (const value of Object.values(payload))
      checkLength("payload", String(value), limits, block.content.length);
    const editor = new Editor(draft, rights, "dry_run");
    const { articles } = await applyProposal(editor, kind, { slug, block_id, expected_hash }, payload);
    if (articles.length === 0)
      throw new GrammarError("invalid", "The proposal would change nothing.", "Propose something different.");
    requireCurrent(block, expected_hash);
    const article = await editor.targets.target(slug);
    if (kind === "move" || kind === "reuse") {
      // A position would mean another place by the time that the proposal is accepted.
      const moving = kind === "move" ? block_id : undefined;
      Object.assign(
        payload,
        neighbourAt(article, await indexOfPlace(db, article, payload, rights, moving), moving),
      );
    }
    return {
      type: "proposal",
      block_id,
      version: block.current_version,
      content_hash: block.content_hash,
      body: note,
      kind,
      article_slug: slug,
      payload: stringifyJson(payload),
      public: article.public && block.public,
      audience: slug,
    };
  }
}

/** A remark is private if any article that it may have been made in is. If several are, only the owner may see it. */
function visibilityOfRemark(places: Holding[]): Visibility {
  const closed = places.filter((place) => !place.public);
  if (closed.length === 0) return visibilityIn(places);
  return visibilityIn(closed.length === 1 ? closed : []);
}
