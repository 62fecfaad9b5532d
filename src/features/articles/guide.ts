import type { JsonObject } from "../../kernel/json.js";
import type { Limits } from "../../kernel/limits.js";
import { formatTag } from "../../kernel/syntax/tags.js";
import { ACTIONS, PROPOSAL_KINDS, payloadSchema } from "./actions.js";
import { CONSTITUTION } from "./constitution.js";
import { SHIPPED_SLUG } from "./shipped.js";

const PINNED = { block_id: "BLOCK_ID", expected_hash: "CONTENT_HASH" };

const SAMPLE_VALUES: JsonObject = {
  ...PINNED,
  slug: "SLUG",
  content: "The new words.",
  split_at: 12,
  selected_text: "EXACT WORDS",
  next_hash: "NEXT_CONTENT_HASH",
  to_position: 0,
  position: 0,
};

const sampleOf = (shape: object): JsonObject =>
  Object.fromEntries(
    Object.keys(shape)
      .filter((name) => name in SAMPLE_VALUES)
      .map((name) => [name, SAMPLE_VALUES[name]]),
  );

/** The constitution, with a call to copy for everything that can be done to a block. */
export function guideOf(baseUrl: string, limits: Limits) {
  const get = (key: string, path: string): JsonObject => ({
    key,
    curl: `curl -sS '${baseUrl}/api/blocks/${path}'`,
  });
  const post = (path: string, body: JsonObject, header = ""): string =>
    `curl -sS '${baseUrl}/api/${path}'${header} -H 'content-type: application/json' --data '${JSON.stringify(body)}'`;
  const keyless = (name: string, body: JsonObject): JsonObject => ({
    key: `BLOCK_${name.toUpperCase()}`,
    curl: post(`blocks/${name}`, { ...PINNED, ...body, actor: "YOUR NAME" }),
  });
  const { article_bytes, comment_chars, keyless_writes_per_minute } = limits;
  return {
    div_constitution: CONSTITUTION,
    how_to_use:
      "Read an article's graph, then put its values in place of the words in capitals. In place of a position you can give after, the id of the block to follow, which other writers' changes do not shift.",
    reads: [
      get("BLOCK_GRAPH", `article/${SHIPPED_SLUG}`),
      get("BLOCK_SEARCH", "search?q=receipt"),
      get("BLOCK_GET", "block/BLOCK_ID"),
      get("BLOCK_HISTORY", "block/BLOCK_ID/history"),
      get("BLOCK_COMMENTS", "block/BLOCK_ID/comments"),
      get("BLOCK_PROPOSAL", "proposals/RECEIPT"),
    ],
    keyless: [
      keyless("comment", { body: "What is unclear, and why." }),
      keyless("verdict", { verdict: "positive", note: "Why." }),
      keyless("suggest", {
        article_slug: "SLUG",
        kind: "edit",
        payload: { content: "The new words." },
        note: "Why.",
      }),
    ],
    suggestion_payloads: Object.fromEntries(
      PROPOSAL_KINDS.map((kind) => [kind, sampleOf(payloadSchema(kind).shape)]),
    ),
    token: {
      mint: post(
        "tokens",
        { scope: "pfx:BLOCK_ article:SLUG", ttl: 3600 },
        ' -H "x-terminal-key: $TERMINAL_KEY"',
      ),
      transports: `Send it as Authorization: Bearer, as capability_token in the JSON body, or to the MCP door at ${baseUrl}/api/mcp. One that lasts an hour or less also works in a link.`,
      receipts:
        'Each action answers a receipt. POST {"replay": RECEIPT} to /api/dispatch to run it again, or add "repairs": RECEIPT to a corrected call.',
    },
    actions: Object.entries(ACTIONS).map(([name, { what, args }]) => {
      const key = `BLOCK_${name.toUpperCase()}`;
      const sample = sampleOf(args);
      const body = Object.values(sample).join("|");
      return {
        key,
        what,
        curl: post(`blocks/${name}`, sample, ' -H "authorization: Bearer $TOKEN"'),
        tag: formatTag(key, body),
        link: `${baseUrl}/web/run/${key}?body=${encodeURIComponent(body)}&share=TOKEN`,
      };
    }),
    limits: { article_bytes, comment_chars, keyless_writes_per_minute },
  };
}
