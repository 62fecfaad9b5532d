import { GrammarError } from "./errors.js";

const MB = 1024 * 1024;

export const DEFAULT_LIMITS = {
  request_bytes: 8 * MB,
  small_request_bytes: 128 * 1024,
  request_seconds: 60,
  requests_in_flight: 1024,
  body_bytes_in_flight: 64 * MB,
  answer_bytes_in_flight: 128 * MB,
  answer_idle_seconds: 30,
  description_bytes: 64 * MB,
  upstream_bytes: 32 * MB,
  object_bytes: 4 * MB,
  article_bytes: 2 * MB,
  image_bytes: 5 * MB,
  durable_object_bytes: 900 * MB,
  comment_chars: 10_000,
  json_depth: 100,
  json_containers: 2_000_000,
  json_members: 100_000,
  request_values: 100_000,
  tags: 50,
  call_depth: 8,
  script_steps: 1_000_000_000,
  script_memory_bytes: 64 * MB,
  script_calls: 1000,
  script_argument_bytes: 16 * MB,
  script_result_bytes: 4 * MB,
  scripts_at_once: 16,
  each_items: 1000,
  flow_parallel: 8,
  flow_steps: 10_000,
  script_seconds: 300,
  agent_turns: 40,
  agent_tokens: 1_000_000,
  agent_output_tokens: 8192,
  agent_seconds: 600,
  model_retries: 4,
  model_result_chars: 20_000,
  upstream_sessions: 32,
  upstream_idle_seconds: 600,
  upstream_start_seconds: 30,
  upstream_call_seconds: 3600,
  machine_calls: 256,
  machine_silence_seconds: 30,
  mcp_streams: 256,
  mcp_streams_per_token: 32,
  mcp_subscriptions: 100,
  approval_seconds: 3600,
  pending_calls_per_token: 100,
  children_per_token: 1000,
  access_token_seconds: 3600,
  refresh_grace_seconds: 300,
  token_bytes_per_day: 1024 * MB,
  visitor_bytes_per_day: 16 * MB,
  all_visitors_bytes_per_day: 256 * MB,
  auth_failures_per_minute: 20,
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

export function overLimit(subject: string, limit: LimitName, maximum: number): GrammarError {
  return new GrammarError(
    "too_large",
    `${subject} is over the limit ${limit} (${maximum}).`,
    `Use less, or ask the owner to raise it with --limit ${limit}=N.`,
    { limit, maximum },
  );
}
