// The results of the ARTICLE_, BLOCK_ and REVIEW_ rows. The browser's script reads them too, so this imports nothing.

export type Page = { total: number; next: string | null };

export type ArticleSummary = {
  slug: string;
  title: string;
  public: boolean;
  body_hash: string;
  block_count: number;
  updated_at: string;
};

export type ArticleList = Page & { articles: ArticleSummary[] };

/** `path` is the image's address as the Markdown gives it. */
export type ImageSummary = { path: string; mime_type: string; hash: string };

export type ArticleText = ArticleSummary & {
  markdown: string;
  images: ImageSummary[];
  /** The path that it was imported from, for a reader with rights on it. */
  file?: string;
};

export type Image = ImageSummary & { base64: string };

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

export type ArticleImport = ArticlePut & { kept_edits: boolean; conflicts: ImportConflict[] };

export type Verdict = "positive" | "negative" | "edit" | "delete";

export type Reached = Pick<ArticleSummary, "slug" | "title" | "public">;

export type Holder = Reached & { position: number };

export type GraphBlock = {
  block_id: string;
  position: number;
  content: string;
  separator_after: string;
  content_hash: string;
  current_version: number;
  reference_count: number;
  comment_count: number;
  /** Only verdicts on the current version are counted. */
  verdicts: Record<Verdict, number>;
};

export type Constitution = {
  version: number;
  definition: string;
  rules: { id: string; rule: string; enforced: boolean }[];
};

/** Another article, and how many blocks it has in common with this one. */
export type Sharer = Reached & { blocks: number };

export type Graph = {
  slug: string;
  title: string;
  public: boolean;
  body_hash: string;
  updated_at: string;
  blocks: GraphBlock[];
  shared_with: Sharer[];
  procedure: { div_constitution: Constitution; calls: string };
};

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

export type History = Page & { block_id: string; merged_from: string[]; versions: Version[] };

export type Reply = {
  id: string;
  body: string;
  actor: string;
  verified: boolean;
  at: string;
  /** It is the reason that was given for this decision. */
  decision?: string;
};

export type FeedbackState = "open" | "resolved" | "accepted" | "rejected" | "replaced" | "hidden";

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
  /** Any article that has that slug now is another one. */
  article_deleted?: boolean;
  payload?: { [name: string]: string | number };
  actor: string;
  /** False when the name is only what its writer typed. */
  verified: boolean;
  state: FeedbackState;
  /** Whether it can be read with no credential, as a reply made now could be. */
  public: boolean;
  at: string;
  replies: Reply[];
  /** The same thing had been sent before, and nothing new was recorded. */
  repeated?: boolean;
  /** With `repeated`: the receipt that recorded it, which is the one that BLOCK_PROPOSAL knows. */
  first_receipt?: string;
};

/** It includes what was said on the blocks merged into this one, each under its own `block_id`. */
export type Comments = Page & {
  block_id: string;
  comments: Feedback[];
  verdicts: Feedback[];
  /** The caller's vote on the current version. */
  own_verdict?: Feedback;
};

/** A proposal as its follower sees it. `original` is the text that it was made on. */
export type Followed =
  | (Feedback & { article_title?: string; original?: string })
  | { id: string; kind: string; state: FeedbackState };

export type SearchResults = Page & {
  blocks: Pick<BlockView, "block_id" | "content" | "content_hash" | "reference_count" | "articles">[];
};

/** The result of BLOCK_EDIT, BLOCK_SPLIT and the other rows that change blocks directly. */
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

export type ArticleChange = {
  change: number;
  /** A block action's name, `put` for a whole text, `undo` or `redo`. */
  action: string;
  /** The opening of the block that it was about. */
  excerpt: string;
  actor: string;
  receipt: string | null;
  at: string;
  /** Every article that it changed, of those that the caller may read. */
  articles: Reached[];
  undoes: number | null;
  undone: boolean;
  /** Whether this article still has what the change made. */
  can_undo: boolean;
};

/** `last_own` is the caller's latest change that is still in force and is not an undoing. */
export type ArticleChanges = { changes: ArticleChange[]; last_own: ArticleChange | null };

export type Undone = { undone: number; articles: ActionResult["articles"] };

/** `after` is the nearest block to its old place that the article still has, for BLOCK_REUSE. */
export type DeletedBlocks = Page & {
  blocks: (Pick<BlockView, "block_id" | "content" | "content_hash"> & { after: string })[];
};

/** All that an action would make public. */
export type Publication = { content: string; definitions: string; images: string[] };

/** The details of a refused edit that the article's page acts on. */
export type RefusalDetails = {
  would_publish?: Publication;
  /** Every article that it would touch, when some were not expected. */
  reaches?: Reached[];
  /** How the block, or the neighbour that `argument` names, left the article. */
  fate?: "merged" | "copied" | "deleted";
  argument?: string;
};

export type Inbox = Page & {
  blocks: (Pick<BlockView, "block_id" | "content" | "content_hash" | "articles"> & {
    items: Feedback[];
    /** How many newer items did not fit on the page. */
    more?: number;
  })[];
};

export type Invite = { id: string; token: string; url: string; expires_at: string | null };

/** Each example's `link` still needs `&share=TOKEN`. */
export type Invitation = Graph & {
  expires_at: string | null;
  instructions: string[];
  examples: { what: string; tag: string; link: string }[];
};

export type Pasted = {
  recorded: Feedback[];
  refused: { key: string; body: string; error: string; message: string; fix: string }[];
  ignored: { key: string; reason: string }[];
};
