// What the rows of this folder answer. Each type names its row, arguments and route.

export type Page = { total: number; next: string | null };

export type ArticleSummary = {
  slug: string;
  title: string;
  public: boolean;
  body_hash: string;
  block_count: number;
  updated_at: string;
};

// ARTICLE_UPDATE {slug, title, public, expected_hash}, at PATCH /api/articles/:slug, answers an ArticleSummary.

/** ARTICLE_LIST {limit, cursor}: GET /api/articles. */
export type ArticleList = Page & { articles: ArticleSummary[] };

/** `path` is the image's address as the Markdown gives it. */
export type ImageSummary = { path: string; mime_type: string; hash: string };

/** ARTICLE_GET {slug, format}: GET /api/articles/:slug. With `format: "markdown"` it gives the text alone. */
export type ArticleText = ArticleSummary & {
  markdown: string;
  images: ImageSummary[];
  /** The path that it was imported from, for a reader with rights on it. */
  file?: string;
};

/** ARTICLE_IMAGE_GET {slug, path}: GET /api/articles/:slug/image. ARTICLE_IMAGE_PUT adds `base64`. */
export type Image = ImageSummary & { base64: string };

/** ARTICLE_PUT {slug, title, markdown, public, expected_hash}: PUT /api/articles/:slug. */
export type ArticlePut = ArticleSummary & {
  url: string;
  created: boolean;
  changed: boolean;
  kept: number;
  edited: string[];
  added: number;
  removed: string[];
  /** Changed blocks that other articles share, and the copies that this article now holds in their place. */
  copied: { block_id: string; copied_from: string }[];
  notice?: string;
};

/** Lines that the file and the article both changed. The article's are kept. */
export type ImportConflict = { line: number; file: string; article: string };

/** ARTICLE_IMPORT {slug, title, markdown, public, overwrite, file}: POST /api/articles/:slug/import. */
export type ArticleImport = ArticlePut & { kept_edits: boolean; conflicts: ImportConflict[] };

export type Verdict = "positive" | "negative" | "edit" | "delete";

export type Holder = { slug: string; title: string; position: number };

export type GraphBlock = {
  block_id: string;
  position: number;
  content: string;
  separator_after: string;
  content_hash: string;
  current_version: number;
  reference_count: number;
  comment_count: number;
  /** On the current version. */
  verdicts: Record<Verdict, number>;
};

export type Constitution = {
  version: number;
  definition: string;
  rules: { id: string; rule: string; enforced: boolean }[];
};

/** BLOCK_GRAPH {slug}: GET /api/blocks/article/:slug. */
export type Graph = {
  slug: string;
  title: string;
  public: boolean;
  body_hash: string;
  updated_at: string;
  blocks: GraphBlock[];
  procedure: { div_constitution: Constitution; calls: string };
};

/** BLOCK_GET {block_id}: GET /api/blocks/block/:block_id. */
export type BlockView = {
  block_id: string;
  content: string;
  content_hash: string;
  current_version: number;
  reference_count: number;
  comment_count: number;
  verdicts: Record<Verdict, number>;
  articles: Holder[];
  /** The blocks that were merged into it. Each still has its history. */
  merged_from: string[];
};

export type Version = {
  version: number;
  content: string;
  content_hash: string;
  action: string;
  actor: string;
  at: string;
};

/** BLOCK_HISTORY {block_id, limit, cursor}: GET /api/blocks/block/:block_id/history. Newest first. */
export type History = Page & { block_id: string; merged_from: string[]; versions: Version[] };

export type Reply = { id: string; body: string; actor: string; verified: boolean; at: string };

export type FeedbackState = "open" | "resolved" | "accepted" | "rejected" | "hidden";

/** A comment, verdict or proposal. `body` is the comment's text, or the note of the other two. */
export type Feedback = {
  id: string;
  type: "comment" | "verdict" | "proposal";
  block_id: string;
  version: number;
  content_hash: string;
  outdated: boolean;
  body: string;
  verdict?: Verdict;
  kind?: string;
  article_slug?: string;
  payload?: { [name: string]: string | number };
  actor: string;
  /** False when the name is only what its writer typed. */
  verified: boolean;
  state: FeedbackState;
  at: string;
  replies: Reply[];
  /** The same thing had been sent before, and nothing new was recorded. */
  repeated?: boolean;
  /** With `repeated`: the receipt that recorded it, which is the one that BLOCK_PROPOSAL knows. */
  first_receipt?: string;
};

/** BLOCK_COMMENTS {block_id, limit, cursor}: GET /api/blocks/block/:block_id/comments. Oldest first. */
// They include those that the blocks merged into it had by then, each under its own `block_id`.
export type Comments = Page & { block_id: string; comments: Feedback[]; verdicts: Feedback[] };

/** BLOCK_SEARCH {q, limit, cursor}: GET /api/blocks/search. Best first. */
export type SearchResults = Page & {
  blocks: Pick<BlockView, "block_id" | "content" | "content_hash" | "reference_count" | "articles">[];
};

/** The nine direct actions, at POST /api/blocks/edit and so on. */
export type ActionResult = {
  block_id: string;
  content_hash: string;
  current_version: number;
  /** Other blocks that it made or brought: later pieces of a cut, or definitions. */
  new_blocks: { block_id: string; content_hash: string }[];
  /** From BLOCK_ISOLATE: the block that is now the selected text. */
  selected_block_id?: string;
  /** From BLOCK_MERGE: the two blocks that the new one replaces. */
  merged_from?: string[];
  /** From BLOCK_MERGE and BLOCK_COPY: the articles that keep an old block, and no longer share it with this one. */
  unshared?: { block_id: string; articles: string[] }[];
  /** Every article that it changed. */
  articles: { slug: string; body_hash: string }[];
};

/** REVIEW_INBOX {slug, state, limit, cursor}: GET /api/blocks/inbox. A page is of blocks. */
export type Inbox = Page & {
  blocks: (Pick<BlockView, "block_id" | "content" | "content_hash" | "articles"> & { items: Feedback[] })[];
};

/** ARTICLE_INVITE {slug, name}: POST /api/articles/:slug/invite. `url` is /a/SLUG/invite?share=TOKEN. */
export type Invite = { id: string; token: string; url: string; expires_at: string | null };

/** BLOCK_INVITATION {}, called with an invitation's token. Each `link` still needs `&share=TOKEN`. */
export type Invitation = Graph & {
  expires_at: string | null;
  instructions: string[];
  examples: { what: string; tag: string; link: string }[];
};

/** REVIEW_PASTE {slug, actor, text}: POST /api/articles/:slug/answers. */
export type Pasted = {
  recorded: Feedback[];
  refused: { key: string; body: string; error: string; message: string; fix: string }[];
  ignored: { key: string; reason: string }[];
};

// BLOCK_COMMENT, BLOCK_VERDICT and BLOCK_SUGGEST answer a Feedback. So do BLOCK_PROPOSAL {receipt}, at
// GET /api/blocks/proposals/:receipt, and these, each with {id}:
// REVIEW_ACCEPT and REVIEW_REJECT {note} at POST /api/blocks/proposals/:id/accept and /reject;
// REVIEW_REPLY {body}, REVIEW_RESOLVE and REVIEW_HIDE {undo} at POST /api/blocks/inbox/:id/reply, /resolve, /hide.
