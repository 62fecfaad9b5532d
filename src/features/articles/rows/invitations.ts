import { Scope } from "../../../kernel/authority/tokens/scope.js";
import { tokenOf } from "../../../kernel/authority/tokens/token-caller.js";
import { mintToken } from "../../../kernel/authority/tokens/tokens.js";
import { Change, capability } from "../../../kernel/capability.js";
import { requireRightTo } from "../../../kernel/dispatch/right-to.js";
import { GrammarError } from "../../../kernel/errors.js";
import { oneLine } from "../../../kernel/fields.js";
import type { Directory } from "../../../kernel/rows/directory.js";
import { takeTurn } from "../commit.js";
import { CRITIQUE_ARGS } from "../feedback/arguments.js";
import { invitationOf } from "../feedback/invitation.js";
import { slug } from "../fields.js";
import { graphOf } from "../graph.js";
import type { BlockParts } from "../parts.js";
import { findRecord, readable } from "../queries.js";
import { Rights } from "../rights.js";
import { SHIPPED_SLUG } from "../shipped.js";
import type { Invite } from "../views.js";

const WEEK_SECONDS = 7 * 24 * 60 * 60;
const INVITED_ROWS = [...Object.keys(CRITIQUE_ARGS), "BLOCK_INVITATION"];

export const invitationRows = ({ db, limits }: BlockParts, directory: Directory) => [
  capability({
    key: "ARTICLE_INVITE",
    what: "Make a link, good for a week, by which a critic can read one article and comment, vote and suggest on it.",
    whenToUse: "you want a review from a person or a chat model that has no key. TOKEN_REVOKE ends it.",
    args: { slug, name: oneLine.max(100).optional().describe("who it is for") },
    example: `${SHIPPED_SLUG}|a second opinion`,
    tests: ["the link, shown only this once, and its token's id.", "expect id != null"],
    effect: "write",
    ontology: "articles",
    secret: ["token", "url"],
    routes: ["POST /api/articles/:slug/invite"],
    async run({ slug, name }, context) {
      const { caller, baseUrl } = context;
      const rights = new Rights(caller);
      rights.require(slug);
      readable(await findRecord(db, slug), slug, rights);
      // The invitation is minted from its maker, and would be refused whatever its maker is.
      for (const key of INVITED_ROWS) await requireRightTo(directory, key, context);
      const grant = {
        scope: new Scope([`rows:${INVITED_ROWS}`, `article:${slug}`]),
        name,
        ttl: WEEK_SECONDS,
        rate: limits.keyless_writes_per_minute,
        invitation: slug,
      };
      return new Change(async (transaction): Promise<Invite> => {
        // An article that is deleted meanwhile must not leave a live invitation behind.
        await takeTurn(transaction.db);
        readable(await findRecord(transaction.db, slug), slug, rights);
        const { secret, token } = await mintToken(transaction, grant, tokenOf(caller));
        const { id, expires_at } = token.record;
        return { id, token: secret, url: `${baseUrl}/a/${slug}/invite?share=${secret}`, expires_at };
      });
    },
  }),
  capability({
    key: "BLOCK_INVITATION",
    what: "Read the article that your invitation is for, with instructions for answering.",
    whenToUse: "your token came from an invitation link.",
    args: {},
    example: "",
    tests: ["the article's blocks, the instructions and examples.", "expect type(examples) == 'array'"],
    effect: "read",
    ontology: "articles",
    async run(_args, { caller, baseUrl }) {
      const record = tokenOf(caller)?.record;
      if (!record?.invitation) {
        throw new GrammarError(
          "invalid",
          "This credential is not an invitation.",
          "Read the article with BLOCK_GRAPH, or make an invitation with ARTICLE_INVITE.",
        );
      }
      const graph = await graphOf(db, record.invitation, new Rights(caller), baseUrl);
      return invitationOf(graph, record.expires_at, baseUrl);
    },
  }),
];
