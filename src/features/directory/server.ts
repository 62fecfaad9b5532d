import type { Services } from "../../services.js";
import { openMeaning } from "./embeddings/open.js";
import { directoryBrowse } from "./rows/browse.js";
import { dispatchWrappers } from "./rows/dispatch.js";
import { meaningStatus } from "./rows/embeddings.js";
import { grammarCapability } from "./rows/grammar.js";
import { directoryMerge } from "./rows/merge.js";
import { directoryMisses } from "./rows/misses.js";
import { directoryReads } from "./rows/reads.js";
import { directoryTest } from "./rows/test.js";
import { directoryWrites } from "./rows/writes.js";

export function start({ directory, store, vault, host, limits, embeddings }: Services) {
  const meaning = embeddings && openMeaning(embeddings, directory, vault, host);
  return {
    rows: [
      ...directoryReads(directory, meaning),
      meaningStatus(meaning),
      directoryMisses(store.db),
      directoryBrowse(directory),
      ...directoryWrites(directory),
      directoryMerge(directory),
      directoryTest(directory),
      grammarCapability(directory, limits),
      ...dispatchWrappers,
    ],
    chores: meaning ? [{ everyMs: 250, run: () => meaning.catchUp() }] : [],
    stop: () => meaning?.stop(),
  };
}
