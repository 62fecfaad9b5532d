import { GrammarError } from "../../kernel/errors.js";
import type { LimitName, Limits } from "../../kernel/limits.js";

const KB = 1024;
const MB = 1024 * KB;

/** Where a Worker's defaults are lower than Node's. All of its requests share 128 MB and one thread. */
export const WORKER_LIMITS: Partial<Limits> = {
  request_bytes: 3 * MB,
  requests_in_flight: 256,
  body_bytes_in_flight: 6 * MB,
  answer_bytes_in_flight: 16 * MB,
  upstream_bytes: 4 * MB,
  object_bytes: 2 * MB,
  article_bytes: 200 * KB,
  image_bytes: 2 * MB,
  json_containers: 100_000,
  script_steps: 200_000_000,
  script_memory_bytes: 24 * MB,
  script_argument_bytes: 3 * MB,
  script_result_bytes: 2 * MB,
  scripts_at_once: 8,
  // The smallest comment counts 1.5 KB and writes 19 rows, of the 100,000 that the free plan allows in a day.
  visitor_bytes_per_day: 256 * KB,
  all_visitors_bytes_per_day: 1 * MB,
};

/** The limits that only a Worker has. */
export const WORKER_ONLY_LIMITS = {
  /** The database. No other host has this limit. */
  durable_object_bytes: 900 * MB,
};

/** The most that an owner may set. Articles are bounded by counted steps, and images by `request_bytes`. */
const CEILINGS: Partial<Limits> = {
  request_bytes: 8 * MB,
  body_bytes_in_flight: 12 * MB,
  answer_bytes_in_flight: 32 * MB,
  upstream_bytes: 8 * MB,
  object_bytes: 4 * MB,
  json_containers: 200_000,
  script_memory_bytes: 32 * MB,
  script_argument_bytes: 4 * MB,
  script_result_bytes: 4 * MB,
};

export function requireWithinMemory(limits: Limits): void {
  for (const [name, ceiling] of Object.entries(CEILINGS)) {
    if (limits[name as LimitName] <= ceiling) continue;
    throw new GrammarError(
      "invalid",
      `A Worker's 128 MB of memory cannot hold a limit ${name} of over ${ceiling}.`,
      "Lower it and deploy again, or run the server on Node.",
    );
  }
}
