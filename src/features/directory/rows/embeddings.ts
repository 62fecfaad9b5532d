import { capability } from "../../../kernel/capability.js";
import type { Meaning, MeaningStatus } from "../embeddings/search.js";

export const meaningStatus = (meaning: Meaning | undefined) =>
  capability({
    key: "DIR_EMBEDDINGS",
    what: "Say whether this server's embeddings model works, and how many rows have a vector.",
    whenToUse: "the server was started with --embeddings, and you want to know if it has caught up.",
    args: {},
    example: "",
    tests: ["its state: off, catching_up, ready or failing.", "expect state != null"],
    effect: "read",
    ontology: "directory",
    sensitive: true,
    routes: ["GET /api/directory/search/embeddings"],
    run: async (): Promise<MeaningStatus> => meaning?.status() ?? { state: "off" },
  });
