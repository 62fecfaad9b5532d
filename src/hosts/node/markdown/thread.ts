// The worker thread that does all parsing of Markdown.
import { operations } from "../../../features/articles/markdown/operations.js";
import type { MarkdownJob } from "../../shared/markdown.js";
import { serveJobs } from "../threads/serve-jobs.js";

serveJobs(({ name, args }: MarkdownJob) => Reflect.apply(operations[name], undefined, args));
