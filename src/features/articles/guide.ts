import type { JsonObject } from "../../kernel/json.js";
import type { Limits } from "../../kernel/limits.js";
import { inputSchemaOf } from "../../kernel/rows/shipped.js";
import { piecesInBody } from "../../kernel/syntax/body.js";
import { formatTag } from "../../kernel/syntax/tags.js";
import { ACTIONS, PROPOSAL_KINDS, payloadSchema } from "./rows/actions.js";
import { SHIPPED_SLUG } from "./shipped.js";
import type { Constitution } from "./views.js";

const rule = (id: string, enforced: boolean, text: string): Constitution["rules"][number] => ({
  id,
  rule: text,
  enforced,
});

export const CONSTITUTION: Constitution = {
  version: 1,
  definition:
    "A block, or DIV, is the least amount of text that still makes sense when lifted out of its article, so that it can be cited, judged, changed or shared by itself.",
  rules: [
    rule("whole_units", true, "Division follows paragraphs, and list items that can be read alone."),
    rule("headings", true, "A heading travels with the first unit beneath it."),
    rule(
      "structures",
      true,
      "Tables, code fences, math, HTML, ::: containers and front matter are never divided.",
    ),
    rule("companions", true, "A quotation stays with whoever said it, and an image with its caption."),
    rule(
      "cuts",
      true,
      "No cut falls inside a word, link, citation, code span, pair of delimiters, or a number with its unit.",
    ),
    rule("names", false, "Do not cut through the name of a person, place or product."),
    rule(
      "fragments",
      false,
      "Go below a paragraph only for a claim that stands alone, or for the very words that you mean to judge, change or share.",
    ),
    rule(
      "pinning",
      true,
      "Start from the graph. A change or proposal names its block_id and the content_hash that you read.",
    ),
    rule(
      "reasons",
      true,
      "A proposal to split, isolate or merge carries a note that says why the new boundary is better.",
    ),
    rule(
      "lossless",
      true,
      "Splitting, isolating and merging leave each article's bytes, and their order, as they were.",
    ),
    rule(
      "identity",
      true,
      "Articles hold references. An edit reaches every holder, a copy stops following, and a delete keeps the words and their history.",
    ),
    rule(
      "review",
      true,
      "A proposal changes nothing until the owner accepts it. It applies once, and only to the version that it was made for.",
    ),
  ],
};

const PINNED = { block_id: "BLOCK_ID", expected_hash: "CONTENT_HASH" };

const SAMPLE_VALUES: JsonObject = {
  ...PINNED,
  slug: "SLUG",
  content: "The new words.",
  version: 1,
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
  const get = (key: string, path: string) => ({
    key,
    curl: `curl -sS '${baseUrl}/api/blocks/${path}'`,
  });
  const post = (path: string, body: JsonObject, header = ""): string =>
    `curl -sS '${baseUrl}/api/${path}'${header} -H 'content-type: application/json' --data '${JSON.stringify(body)}'`;
  const keyless = (name: string, body: JsonObject) => ({
    key: `BLOCK_${name.toUpperCase()}`,
    curl: post(`blocks/${name}`, { ...PINNED, ...body, actor: "YOUR NAME" }),
  });
  const { article_bytes, image_bytes, comment_chars, keyless_writes_per_minute } = limits;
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
      const body = Object.values(sample)
        .slice(0, piecesInBody(inputSchemaOf({ args })))
        .join("|");
      return {
        key,
        what,
        curl: post(`blocks/${name}`, sample, ' -H "authorization: Bearer $TOKEN"'),
        tag: formatTag(key, body),
        link: `${baseUrl}/web/run/${key}?body=${encodeURIComponent(body)}&share=TOKEN`,
      };
    }),
    limits: { article_bytes, image_bytes, comment_chars, keyless_writes_per_minute },
  };
}
