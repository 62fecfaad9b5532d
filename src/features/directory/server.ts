import type { Services } from "../../services.js";
import { embeddingsStatus, openHybridSearch } from "./embeddings/search.js";
import { directoryBrowse } from "./rows/browse.js";
import { directoryDependents } from "./rows/dependents.js";
import { dispatchWrappers } from "./rows/dispatch.js";
import { directoryMisses } from "./rows/misses.js";
import { directoryReads, grammarCapability } from "./rows/reads.js";
import { directoryTest } from "./rows/test.js";
import { directoryMerge, directoryWrites } from "./rows/writes.js";

export function start({ directory, store, vault, host, limits, embeddings }: Services) {
  const hybrid = embeddings && openHybridSearch(embeddings, directory, vault, host);
  return {
    rows: [
      ...directoryReads(directory, hybrid),
      embeddingsStatus(hybrid),
      directoryMisses(store.db),
      directoryBrowse(directory),
      directoryDependents(directory),
      ...directoryWrites(directory),
      directoryMerge(directory),
      directoryTest(directory),
      grammarCapability(directory, limits),
      ...dispatchWrappers,
    ],
    chores: hybrid ? [hybrid.chore()] : [],
    stop: () => hybrid?.stop(),
  };
}
