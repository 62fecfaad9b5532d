import type { Markdown } from "../../kernel/host/markdown.js";
import type { Limits } from "../../kernel/limits.js";
import type { Database } from "../../kernel/store/store.js";

export interface BlockParts {
  db: Database;
  markdown: Markdown;
  limits: Limits;
}
