// A `revision` is the value of the counter `blocks` when the record last changed.

export type ArticleRecord = {
  slug: string;
  title: string;
  public: number;
  body_hash: string;
  block_count: number;
  revision: number;
  updated_at: string;
};

export type BlockRecord = {
  block_id: string;
  current_version: number;
  content: string;
  content_hash: string;
  /** It also changes when an article takes or drops the block. */
  revision: number;
};

/**
 * Who may see a version or feedback. `audience` is the slugs of the articles that it was written in,
 * separated by spaces.
 */
export type Visibility = { public: number; audience: string };

export type BlockVersionRecord = Visibility & {
  block_id: string;
  version: number;
  content: string;
  content_hash: string;
  action: string;
  actor: string;
  receipt: string | null;
  at: string;
};

export type FeedbackRecord = Visibility & {
  id: string;
  seq: number;
  type: "comment" | "verdict" | "proposal" | "reply";
  block_id: string;
  version: number;
  content_hash: string;
  body: string;
  /** A verdict's value, a proposal's kind, or the decision that a reply came with. */
  kind: string | null;
  article_slug: string | null;
  payload: string | null;
  reply_to: string | null;
  actor: string;
  verified: number;
  /** The credential that made it, or for a verdict its voter. A reply has that of what it answers. No row shows it. */
  author: string | null;
  state: "open" | "resolved" | "accepted" | "rejected" | "replaced";
  hidden: number;
  /** Whether it was public when written. If so, `public` follows its articles as they are published and withdrawn. */
  made_in_public: number;
  /** Identifies a repeat, for callers whose repeats must be recorded only once. */
  fingerprint: string | null;
  receipt: string;
  at: string;
};

/** How a block left an article. It is dropped if the block comes back. */
export type DepartureRecord = {
  block_id: string;
  slug: string;
  fate: "merged" | "copied" | "deleted";
  /** The block that took its place. */
  successor: string | null;
  /** The link and footnote definitions that left with it. */
  definitions: string;
  /** Whether the article has been public ever since. */
  public: number;
  revision: number;
  /** The block that it followed, `""` at the top, or null where that was not recorded. */
  preceded_by: string | null;
};

/** One article's part in a change. `change` is the revision that it was committed at. */
export type ChangeRecord = {
  slug: string;
  change: number;
  action: string;
  /** The opening of the block that it was about. */
  excerpt: string;
  undoes: number | null;
  /** A `JointChange` as JSON, or `null` if that was too large. */
  joints: string;
  actor: string;
  receipt: string | null;
  at: string;
};

declare module "../../kernel/store/schema.js" {
  interface Schema {
    articles: ArticleRecord;
    article_blocks: { slug: string; position: number; block_id: string; separator_after: string };
    /** Each article's file as it was last imported. */
    article_imports: {
      slug: string;
      markdown: string;
      file: string | null;
      title: string | null;
      source: string | null;
    };
    article_images: { slug: string; path: string; mime_type: string; hash: string; base64: string };
    article_changes: ChangeRecord;
    blocks: BlockRecord;
    block_versions: BlockVersionRecord;
    block_departures: DepartureRecord;
    /** Every block that was merged into a block, directly or not, and when. */
    block_origins: { block_id: string; origin_id: string; revision: number };
    block_feedback: FeedbackRecord;
  }
}
