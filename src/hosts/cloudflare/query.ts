import { GrammarError } from "../../kernel/errors.js";
import type { RunQuery } from "../../kernel/host/host.js";
import type { ObjectStore } from "./store/store.js";

export const createRunQuery =
  (_store: ObjectStore): RunQuery =>
  async () => {
    throw new GrammarError("disabled", "This host runs no queries.", "Use a backup.");
  };
