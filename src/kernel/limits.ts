import { GrammarError } from "./errors.js";

const MB = 1024 * 1024;

export const DEFAULT_LIMITS = {
  /** A request's body. */
  request_bytes: 8 * MB,
  /** A body, unless both its caller and its route [allow a large one](formats.md#request-admission). */
  small_request_bytes: 128 * 1024,
  /** The time that a request has to arrive whole. Past it, the answer is a bare 408. */
  request_seconds: 60,
  /** The requests that one node serves at once. More are [refused](../operations.md#overload) with 429 or 503. */
  requests_in_flight: 1024,
  /** The bodies of the requests that one node is serving, together. */
  body_bytes_in_flight: 64 * MB,
  /** The answers that their callers have not yet read, together. */
  answer_bytes_in_flight: 128 * MB,
  /** How long a caller may leave its answer or stream unread before its connection is dropped. */
  answer_idle_seconds: 30,
  /**
   * An API description that the command line reads. One that the server fetches is held to `request_bytes`.
   */
  description_bytes: 64 * MB,
  /** An upstream's answer, a command's output or a query's rows. */
  upstream_bytes: 32 * MB,
  /** An object's content. */
  object_bytes: 4 * MB,
  /** An article's Markdown. */
  article_bytes: 2 * MB,
  /** One image of an article. */
  image_bytes: 5 * MB,
  /** A comment, note or reply, and what a proposal may add to a block. */
  comment_chars: 10_000,
  /** The nesting of JSON. */
  json_depth: 100,
  /** The objects and lists in one JSON text. */
  json_containers: 2_000_000,
  /** The members of one JSON object. */
  json_members: 100_000,
  /** The JSON values in a request, or in one of its arguments, from anyone but the owner. */
  request_values: 100_000,
  /** The tags in one text. */
  tags: 50,
  /** How deeply rows may call rows. */
  call_depth: 8,
  /** A script's computing. [Performance](../performance.md#other-operations) says how far that goes. */
  script_steps: 1_000_000_000,
  /** A script's memory, which also holds the results that it has read. */
  script_memory_bytes: 64 * MB,
  /** The calls that one script makes. */
  script_calls: 1000,
  /** The arguments of all of a script's calls, as JSON. */
  script_argument_bytes: 16 * MB,
  /** What a script returns, as JSON. */
  script_result_bytes: 4 * MB,
  /** The scripts that tokens have open, and as many for the owner. More wait their turn. */
  scripts_at_once: 16,
  /** The items in a flow's `EACH`. */
  each_items: 1000,
  /** The calls that one flow or script makes at once. */
  flow_parallel: 8,
  /** Flows' steps and scripts' calls under one call. */
  flow_steps: 10_000,
  /** The time that a script may take in all. Past it, the answer is `timeout`. */
  script_seconds: 300,
  /** The model turns of all the agents under one call. */
  agent_turns: 40,
  /** The input and output tokens of all the agents under one call. */
  agent_tokens: 1_000_000,
  /** What a model writes in one turn. */
  agent_output_tokens: 8192,
  /** The time of all the agents under one call. Past it, the answer is `timeout`. */
  agent_seconds: 600,
  /** The retries of a request for which a model's provider is too busy. */
  model_retries: 4,
  /** A result, before it is cut short for a model. */
  model_result_chars: 20_000,
  /** The MCP servers' processes and sessions that one node has open. */
  upstream_sessions: 32,
  /** How long an MCP server's process or session stays open with no call. */
  upstream_idle_seconds: 600,
  /** How long an MCP server may take to answer at first. */
  upstream_start_seconds: 30,
  /** How long progress can keep one call of an MCP server going. */
  upstream_call_seconds: 3600,
  /** Given to `machine join`, how many calls and MCP servers that machine has at once. */
  machine_calls: 256,
  /** How long a [machine's link](formats.md#machine-link) may be silent before it is dropped. */
  machine_silence_seconds: 30,
  /** The streams on which MCP clients wait for change notices, on each node. */
  mcp_streams: 256,
  /** The streams for change notices that one token has open, on each node. */
  mcp_streams_per_token: 32,
  /** The resources to which one token, or the owner, subscribes on each node. */
  mcp_subscriptions: 100,
  /** How long a call waits for approval. */
  approval_seconds: 3600,
  /** The calls that wait for approval, of one token and those beneath it. */
  pending_calls_per_token: 100,
  /** The live tokens beneath one token. */
  children_per_token: 1000,
  /** The life of an access token, for a client that logs in. */
  access_token_seconds: 3600,
  /** How long a refresh token still works once it has been used. */
  refresh_grace_seconds: 300,
  /** What a token stores in a day, unless it has an `allowance`. */
  token_bytes_per_day: 1024 * MB,
  /** What one address without a key, an invitation, or a token after its last use stores in a day. */
  visitor_bytes_per_day: 16 * MB,
  /** What all addresses without a key store in a day, together. */
  all_visitors_bytes_per_day: 256 * MB,
  /** Wrong credentials from one address, before they answer `rate_limited`. */
  auth_failures_per_minute: 20,
  /**
   * Comments, verdicts, proposals and their previews from one address, on each node, before they answer
   * `rate_limited`. It also bounds the calls of one invitation, and the bodies over 4 KB that one address
   * sends with no credential.
   */
  keyless_writes_per_minute: 30,
};

export type Limits = typeof DEFAULT_LIMITS;
export type LimitName = keyof Limits;

/** A character takes up to six bytes in JSON, and a proposal has both a text and a note. */
const BYTES_PER_COMMENT_CHAR = 12;

/** The size that any request's body may have. The longest comment always fits. */
export const smallBodyBytes = (limits: Limits): number =>
  Math.min(
    Math.max(limits.small_request_bytes, limits.comment_chars * BYTES_PER_COMMENT_CHAR),
    limits.request_bytes,
  );

/** A limit in seconds as a timer's delay. A timer that is set for longer than this fires at once. */
export const timerMs = (seconds: number): number => Math.min(seconds * 1000, 2 ** 31 - 1);

export function overLimit(subject: string, limit: LimitName, maximum: number): GrammarError {
  return new GrammarError(
    "too_large",
    `${subject} is over the limit ${limit} (${maximum}).`,
    `Use less, or ask the owner to raise it with --limit ${limit}=N.`,
    { limit, maximum },
  );
}
