// The worker thread that does all parsing of Markdown.
import { prepare } from "../../../features/articles/markdown/operations.js";
import type { MarkdownJob } from "../../../kernel/host/markdown.js";
import { serveJobs } from "../threads/serve-jobs.js";

serveJobs(async (job: MarkdownJob) => (await prepare(job))());
