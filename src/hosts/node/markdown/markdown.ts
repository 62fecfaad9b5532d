import type { Markdown } from "../../../kernel/host/markdown.js";
import { markdownOn, tooComplex } from "../../shared/markdown.js";
import { Renderings } from "../../shared/renderings.js";
import type { StoredRenderings } from "../../shared/stored-renderings.js";
import { ThreadPool, ThreadQueue } from "../threads/threads.js";

const BASE_MS = 4000;
const MS_PER_CHARACTER = 0.025;
const CACHED_CHARACTERS = 48_000_000;

const pool = new ThreadPool(new URL("./thread.js", import.meta.url));

export function createMarkdown(stored?: StoredRenderings): { markdown: Markdown; close(): Promise<unknown> } {
  const queue = new ThreadQueue(pool, tooComplex);
  return {
    markdown: markdownOn(new Renderings(CACHED_CHARACTERS, stored), (job, characters, turn) =>
      queue.run(job, Math.round(BASE_MS + characters * MS_PER_CHARACTER), turn),
    ),
    close: () => queue.close(),
  };
}
