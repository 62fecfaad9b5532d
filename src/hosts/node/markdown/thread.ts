// The worker thread that does all parsing of Markdown.
import { operations } from "../../../features/articles/markdown/operations.js";
import { serveJobs } from "../threads/serve-jobs.js";
import type { Job } from "./markdown.js";

serveJobs(({ name, args }: Job) => Reflect.apply(operations[name], undefined, args));
