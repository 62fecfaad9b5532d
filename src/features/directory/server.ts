import type { Services } from "../../services.js";
import { DirectorySearch, embeddingsStatus } from "./embeddings/directory-search.js";
import { directoryBrowse } from "./rows/browse.js";
import { directoryDependents } from "./rows/dependents.js";
import { dispatchWrappers } from "./rows/dispatch.js";
import { directoryMisses } from "./rows/misses.js";
import { directoryReads, grammarCapability } from "./rows/reads.js";
import { directoryTest } from "./rows/test.js";
import { directoryMerge, directoryWrites } from "./rows/writes.js";

export function start(services: Services) {
  const { directory, store, limits } = services;
  const search = new DirectorySearch(services);
  return {
    rows: [
      ...directoryReads(directory, search),
      embeddingsStatus(search),
      directoryMisses(store.db),
      directoryBrowse(directory, search),
      directoryDependents(directory),
      ...directoryWrites(directory),
      directoryMerge(directory),
      directoryTest(directory),
      grammarCapability(directory, limits),
      ...dispatchWrappers,
    ],
    chores: search.chores(),
    stop: () => search.stop(),
  };
}
