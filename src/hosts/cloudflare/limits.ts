import type { Limits } from "../../kernel/limits.js";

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
};
