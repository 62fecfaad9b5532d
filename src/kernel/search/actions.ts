import type { Summary } from "../rows/catalog.js";
import { synonymsOf } from "./synonyms.js";
import { isStopWord, stemOf, termsOf } from "./terms.js";

/** The verbs that people and APIs use for each HTTP method. */
const VERBS = {
  read: "get list retrieve fetch read show view see find search look lookup check inspect download info who what which",
  create: "create add new make send post register upload invite submit generate start",
  update: "update edit modify change rename set patch replace adjust move",
  delete: "delete remove erase destroy drop purge revoke cancel clear wipe discard kick prune",
};

export type Action = keyof typeof VERBS;

const BY_VERB = new Map(
  Object.entries(VERBS).flatMap(([action, verbs]) =>
    verbs.split(" ").map((verb) => [stemOf(verb), action as Action] as const),
  ),
);

export const isVerb = (term: string): boolean => BY_VERB.has(term);

/** What the first known verb among the stems asks for. */
export const actionIn = (terms: string[]): Action | undefined => BY_VERB.get(terms.find(isVerb) ?? "");

const QUESTION = /^(?:is|are|was|were|does|did|has|how (?:many|much)|when|where|why|who|what|which)\b/;
const AFTER_A_VERB = ["a", "an", "the", "to", "into", "up", "down", "off", "out"];

/** A question asks to read, and so does a bare noun phrase. A first word may be a synonym of a known verb. */
export function actionAsked(words: string[], stems: string[]): Action | undefined {
  if (QUESTION.test(words.join(" "))) return "read";
  const named = actionIn([
    ...stems,
    ...synonymsOf(stems.slice(0, 2).join(" ")),
    ...synonymsOf(stems[0] ?? ""),
  ]);
  return named ?? (words.some((word) => AFTER_A_VERB.includes(word)) ? undefined : "read");
}

const PLURAL = /^(?:all|every|list)$|[^siu]s$/;
const LISTING_WORD = /(?:^|[_ ])(?:list|all|search)(?:e?s)?(?:[_ ]|$)/i;
const COLLECTION_PATH = /\bCalls GET \S+s(?:\.json)? /;

export const asksForMany = (words: string[]): boolean =>
  words.some((word) => PLURAL.test(word) && !isStopWord(word));

export const givesMany = ({ key, what, whenToUse }: Summary): boolean =>
  LISTING_WORD.test(`${key} ${what.split(" ", 1)[0]}`) || COLLECTION_PATH.test(whenToUse);

/** `write` is also the effect of a tool that says nothing of itself, so there the row's own verb decides. */
export function actionOf({ effect, key, what }: Summary): Action | undefined {
  if (effect === "read") return "read";
  return (
    actionIn([...termsOf(key), ...termsOf(what).slice(0, 1)]) ??
    (effect === "destructive" ? "delete" : undefined)
  );
}
