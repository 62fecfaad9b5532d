import { stringsOf } from "../loose.js";
import { jobOf } from "../ontology.js";
import { wordsOf } from "../text.js";
import type { Operation } from "./description.js";
import { wordsOfOperation } from "./keys.js";

const FILLER = /^(?:api|apis|rest|default|controller|json|(?:v|api)?\d+)$/;

/** The job that an operation's words point to, or else its first tag, or else its first path segment. */
export function ontologyOf(operation: Operation): string {
  const tag = wordsOf(stringsOf(operation.definition.tags)[0] ?? "").filter((word) => !FILLER.test(word));
  const segments = operation.path.split("/").filter((segment) => !segment.includes("{"));
  const path = segments
    .map((segment) => wordsOf(segment).filter((word) => !FILLER.test(word)))
    .filter((words) => words.length > 0);
  const group = tag.length > 0 ? tag : (path[0] ?? []);
  const job = jobOf([
    [group, 3],
    [wordsOfOperation(operation), 2],
    [path.at(-1) ?? [], 1],
  ]);
  return job ?? (group.join("-") || "general").slice(0, 64);
}
