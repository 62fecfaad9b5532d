import { GrammarError } from "../../kernel/errors.js";
import type { KeySource } from "../../kernel/host/host.js";

/** A key that is a setting, which the server cannot replace. */
export function fixedKey(
  variable: string,
  keys: ReturnType<KeySource["read"]>,
  howToRotate: string,
): KeySource {
  return {
    read: () => keys,
    beginRotation() {
      throw new GrammarError(
        "invalid",
        `This server's key comes from ${variable}, which it cannot change.`,
        howToRotate,
      );
    },
    finishRotation() {},
  };
}
