import type { Effect, RowType, TestState, Tier } from "../row.js";

// Both databases use the same plain types: times are ISO text, JSON is text, and booleans are 0 or 1.

export interface DirectoryRecord {
  key: string;
  type: RowType;
  target: string;
  ontology: string;
  provider: string;
  tier: Tier;
  effect: Effect;
  sensitive: number;
  enabled: number;
  timeout_ms: number;
  hash: string;
  author: string;
  test_state: TestState;
  tested_at: string | null;
  test_receipt: string | null;
  created_at: string;
  updated_at: string;
  auth: string | null;
  server: string | null;
  content: string;
  invocation_curl: string;
  last_response: string | null;
  input_schema: string;
  machine: string | null;
  /** It only describes the result, so neither `hash` nor the row's versions cover it. */
  output_schema: string | null;
}

export const RECEIPT_STATES = [
  "pending",
  "running",
  "ok",
  "failed",
  "denied",
  "expired",
  "interrupted",
] as const;
export type ReceiptState = (typeof RECEIPT_STATES)[number];

/** One link of the chain. `hash` covers every other field. */
export type AuditEntry = {
  v: number;
  seq: number;
  at: string;
  actor: string;
  action: string;
  subject: string | null;
  receipt: string | null;
  state: string | null;
  task: string | null;
  input_digest: string | null;
  output_digest: string | null;
  supersedes: number | null;
  prev_hash: string;
  hash: string;
};

/** A call's present state. It only indexes the chain, which holds the history. */
export interface ReceiptRecord {
  /** The call's first entry, whose payload has the input unless the latest one's does. */
  first_seq: number;
  /** Its latest entry, whose payload has the output. */
  seq: number;
  id: string;
  key: string | null;
  row_hash: string | null;
  actor: string;
  state: ReceiptState;
  /** The failure's code, or `paused` for a script that can go on. */
  error: string | null;
  at: string;
  ms: number | null;
  parent: string | null;
  /** The node that is running it. */
  node: string | null;
  task: string | null;
  replay_of: string | null;
  repairs: string | null;
  /** Set when it ran within a flow that lent its caller a step. That caller sees only the outcome. */
  lent_by: string | null;
  /** 1 for a call made with `shape`, which ran nothing. */
  preview: 0 | 1;
  /** What a model used, as JSON. */
  usage: string | null;
  /** Set only while it waits for approval. */
  expires_at: string | null;
}

/** A short-lived secret for a token, given to a client that logged in by OAuth. */
export interface AccessSecret {
  hash: string;
  token: string;
  /** The one address of the server at which it works. */
  audience: string;
  expires_at: string;
}

export interface TokenRecord {
  id: string;
  hash: string;
  name: string | null;
  scope: string;
  parent: string | null;
  /** The ids from its root down to itself, separated by spaces. */
  lineage: string;
  /** `write`, `destructive`, or a JSON list of terms. */
  approve: string | null;
  rate: number | null;
  uses: number | null;
  uses_left: number | null;
  /** The bytes that it may store in a day. Null leaves that to its ancestors, or to the server's limit. */
  allowance: number | null;
  created_at: string;
  /** An ancestor may expire sooner. */
  expires_at: string | null;
  revoked_at: string | null;
  /** For a lease's token: its task, and the token of the worker that took it. */
  task: string | null;
  holder: string | null;
  /** The vault names that it uses in place of others, inherited ones included, as a JSON object. */
  vault: string | null;
  /** The article that it invites its holder to criticise. */
  invitation: string | null;
}

/** An object's latest version. Writers lock this. A deleted object has no hash or content. */
export interface ObjectRecord {
  path: string;
  version: number;
  /** The nearest version, at or before this one, that is stored whole. */
  whole_version: number;
  hash: string | null;
  /** Also null while a row is at its first version, which has the content. */
  content: string | null;
}

export interface ObjectVersionRecord extends Omit<ObjectRecord, "content"> {
  bytes: number;
  /** Null, like the receipt, for a change made from outside. */
  actor: string | null;
  receipt: string | null;
  at: string;
  /** The content is this many UTF-16 units from each end of the version before, with `middle` between. */
  kept_start: number;
  kept_end: number;
  middle: string;
}

export type ClaimRecord = { path: string; actor: string; holder: string; expires_at: string };

/** An imported MCP server. `state` is JSON, and `hash` covers it. */
export type UpstreamRecord = { name: string; hash: string; synced_at: string; state: string };

/** A computer that may join. `hash` is its token's. */
export interface MachineRecord {
  id: string;
  name: string;
  hash: string;
  created_at: string;
  seen_at: string | null;
  /** What it said of itself when it last joined, as JSON. */
  facts: string | null;
  /** The link that is in force, and the node that holds it. */
  link: string | null;
  node: string | null;
}

/** The tables. A feature adds its own by declaration merging, in its `tables.ts`. */
export interface Schema {
  migrations: { version: number; applied_at: string };
  settings: { name: string; value: string };
  counters: { name: "directory" | "chain" | "work" | "blocks"; value: number };
  directory: DirectoryRecord;
  /** The directory's version when each key last changed or was deleted, so that caches can catch up. */
  directory_changes: { key: string; version: number };
  /** An article's rendered blocks, which can always be made again. `code` names the program that made them. */
  article_renderings: { slug: string; code: string; packed: string };
  /** The stored search index, in parts. The setting `search_index` names the copy that is in force. */
  search_index: { copy: string; part: number; body: string };
  /** What each import last brought, as a hash for each part of the row, to tell its changes from local ones. */
  imported_rows: { source: string; key: string; part_hashes: string };
  /** `origin` is JSON. `row_count` is how many rows the source had when it was last imported. */
  import_origins: { source: string; provider: string; row_count: number; origin: string };
  upstreams: UpstreamRecord;
  /** `vector` is base64, one signed byte a dimension. `text_hash` is of the text that was embedded. */
  embeddings: { model: string; row_hash: string; text_hash: string; vector: string };
  embedding_models: { model: string; used_at: string };
  audit: AuditEntry;
  payloads: { seq: number; salt: string; input: string | null; output: string | null };
  receipts: ReceiptRecord;
  /** `key_marks` is JSON, by which a starting node compares its keys. A command has none. */
  nodes: { id: string; machine: string; pid: number; seen_at: string; key_marks: string | null };
  machines: MachineRecord;
  objects: ObjectRecord;
  object_versions: ObjectVersionRecord;
  claims: ClaimRecord;
  tokens: TokenRecord;
  access_secrets: AccessSecret;
  /** What each token and visitor has stored. `day` counts UTC days from 1970. */
  stored_bytes: { day: number; account: string; bytes: number; changed_at: string };
  /** `actor` is for ending them. Whom one stands for is in its signed value. */
  sessions: { hash: string; actor: string; kind: "link" | "session"; expires_at: string };
  idempotency_keys: { hash: string; request_hash: string; receipt: string; node: string; at: string };
  /** `resumed_by` is the call that is going on with it. */
  paused_scripts: { hash: string; receipt: string; history: string; resumed_by: string | null; at: string };
  vault: { name: string; hosts: string; sealed: string; updated_at: string };
}
