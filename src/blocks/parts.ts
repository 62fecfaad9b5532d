import type { Limits } from "../core/limits.js";
import type { Markdown } from "../core/markdown.js";
import type { Database } from "../store/store.js";

export interface BlockParts {
  db: Database;
  markdown: Markdown;
  limits: Limits;
}
