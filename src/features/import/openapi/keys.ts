import { PATH_PLACEHOLDER } from "../../../kernel/syntax/placement.js";
import { distinctKeys } from "../keys.js";
import { wordsOf } from "../text.js";
import { nameOf, type Operation } from "./description.js";

export function wordsOfOperation({ method, path, definition: { operationId } }: Operation): string[] {
  const words = typeof operationId === "string" ? wordsOf(operationId) : [];
  return words.length > 0 ? words : wordsOf(`${method} ${path.replace(PATH_PLACEHOLDER, " by $1 ")}`);
}

export const keysOf = (prefix: string, operations: Operation[]): Map<Operation, string> =>
  distinctKeys<Operation>(prefix, operations, { wordsOf: wordsOfOperation, identityOf: nameOf });
